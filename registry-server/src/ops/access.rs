//! Who is asking, and what they may see and change.

use registry_protocol::api::{Role, Scope, VersionState};
use registry_protocol::{Handle, SkillName};
use sea_orm::{ColumnTrait, Condition, ConnectionTrait, EntityTrait, QueryFilter};

use crate::db::tables::{skill, version};
use crate::error::{Error, Result};

/// A signed-in user, within the limits of the token that they showed.
#[derive(Debug, Clone)]
pub(crate) struct Actor {
    pub(crate) handle: Handle,
    pub(crate) role: Role,
    pub(crate) teams: Vec<Handle>,
    pub(crate) scopes: Vec<Scope>,
}

/// Whoever sent a request, signed in or not.
#[derive(Debug, Clone, Default)]
pub(crate) struct Viewer(pub(crate) Option<Actor>);

impl Actor {
    pub(crate) fn require(&self, scope: Scope) -> Result<()> {
        if self.scopes.contains(&scope) {
            return Ok(());
        }
        Err(Error::forbidden(format!("this token lacks the `{scope}` scope")).hint("sign in with a token that has it"))
    }

    pub(crate) fn acts_for(&self, owner: &Handle) -> bool {
        self.handle == *owner || self.teams.contains(owner)
    }

    fn is_admin(&self) -> bool {
        self.role == Role::Admin && self.scopes.contains(&Scope::Admin)
    }

    /// Checks that the actor may publish under `owner`, and tag its skills.
    pub(crate) fn require_publisher(&self, name: &SkillName, owner: &Handle) -> Result<()> {
        self.require(Scope::Publish)?;
        if self.acts_for(owner) || self.is_admin() {
            return Ok(());
        }
        Err(Error::forbidden(format!("`{name}` belongs to another owner"))
            .hint("choose another name with --name or --prefix"))
    }
}

impl Viewer {
    pub(crate) fn actor(&self) -> Result<&Actor> {
        self.0.as_ref().ok_or_else(|| Error::unauthenticated("this needs a token"))
    }

    /// Whether the viewer sees all of a skill: held and rejected versions, and reviewers' reasons.
    pub(crate) fn is_insider(&self, skill: &skill::Model) -> bool {
        self.0.as_ref().is_some_and(|actor| actor.role == Role::Admin || actor.acts_for(&skill.owner))
    }

    pub(crate) fn sees(&self, skill: &skill::Model, version: &version::Model) -> bool {
        *version.state == VersionState::Published || self.is_insider(skill)
    }

    /// The skills that exist, as far as this viewer can tell.
    pub(crate) fn readable(&self) -> Condition {
        let public = Condition::all().add(skill::Column::Listed.eq(true)).add(skill::Column::Private.eq(false));
        match &self.0 {
            None => public,
            Some(actor) if actor.role == Role::Admin => Condition::all(),
            Some(actor) => {
                let owners = actor.teams.iter().chain([&actor.handle]).map(Handle::as_str);
                Condition::any().add(public).add(skill::Column::Owner.is_in(owners))
            }
        }
    }

    pub(crate) async fn skill(&self, db: &impl ConnectionTrait, name: &SkillName) -> Result<skill::Model> {
        let query = skill::Entity::find().filter(skill::Column::Name.eq(name.as_str())).filter(self.readable());
        query.one(db).await?.ok_or_else(|| no_such_skill(name))
    }
}

/// The same words for a skill that is missing and one that is hidden.
pub(crate) fn no_such_skill(name: &SkillName) -> Error {
    Error::not_found(format!("there is no skill named `{name}`"))
        .hint("look for it with `registry search`; a private skill needs `registry login`")
}
