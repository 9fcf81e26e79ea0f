//! Who is asking, and what they may see and change.

use registry_protocol::api::{Role, Scope, VersionState};
use registry_protocol::{Handle, NamePattern, Provenance, SkillName};
use sea_orm::{ColumnTrait, Condition, ConnectionTrait, EntityTrait, QueryFilter, QuerySelect, QueryTrait};

use crate::db::tables::{skill, version};
use crate::db::{Only, Text, Write};
use crate::error::{Error, Result};
use crate::registry::Registry;

/// A signed-in user, within the limits of the token that they showed.
#[derive(Debug, Clone)]
pub(crate) struct Actor {
    pub(crate) handle: Handle,
    pub(crate) role: Role,
    pub(crate) teams: Vec<Handle>,
    /// The teams of which they are an owner.
    pub(crate) led_teams: Vec<Handle>,
    pub(crate) scopes: Vec<Scope>,
    /// With none, every name.
    pub(crate) names: Vec<NamePattern>,
    /// On a mirror, the private skills that they were granted. Owning counts for nothing there.
    pub(crate) granted: Option<Vec<NamePattern>>,
    pub(crate) token_id: String,
    /// The CI job that holds the token.
    pub(crate) provenance: Option<Provenance>,
    /// When an API token ends. Nothing made with it lasts longer.
    pub(crate) token_expiry: Option<i64>,
    /// For a form, the last audit entry at the time that its page was made. See `audit::check_unchanged`.
    pub(crate) seen: Option<i64>,
}

/// Whoever sent a request, signed in or not.
#[derive(Debug, Clone, Default)]
pub(crate) struct Viewer(pub(crate) Option<Actor>);

/// The role that a scope needs.
pub(crate) fn role_for(scope: Scope) -> Role {
    match scope {
        Scope::Read | Scope::Publish => Role::Member,
        Scope::Review => Role::Reviewer,
        _ => Role::Admin,
    }
}

/// The publisher of what comes from upstreams. No account can have this name.
pub(crate) const UPSTREAM_SYNC: &str = "upstream-sync";

impl Actor {
    /// It may publish for one owner, and do nothing else.
    pub(super) fn upstream_sync(owner: Handle) -> Result<Self> {
        Ok(Self {
            handle: UPSTREAM_SYNC.parse()?,
            role: Role::Member,
            teams: vec![owner],
            led_teams: Vec::new(),
            scopes: vec![Scope::Read, Scope::Publish],
            names: Vec::new(),
            granted: None,
            token_id: String::new(),
            provenance: None,
            token_expiry: None,
            seen: None,
        })
    }

    pub(crate) fn require(&self, scope: Scope) -> Result<()> {
        if self.role < role_for(scope) {
            Err(Error::forbidden(format!("this needs the {} role", role_for(scope))).hint("ask an administrator"))
        } else if !self.scopes.contains(&scope) {
            Err(Error::forbidden(format!("this token lacks the `{scope}` scope"))
                .hint("sign in with a token that has it"))
        } else if scope == Scope::Admin {
            self.require_every_name()
        } else {
            Ok(())
        }
    }

    fn require_every_name(&self) -> Result<()> {
        if self.names.is_empty() {
            Ok(())
        } else {
            Err(Error::forbidden("this token is limited to some skills").hint("sign in with one that is not"))
        }
    }

    /// Checks that the token may manage its user's tokens, teams and skills, which a narrow one for CI must not.
    pub(crate) fn require_full(&self) -> Result<()> {
        self.require(Scope::Publish).or_else(|error| self.require(Scope::Admin).map_err(|_| error))?;
        self.require_every_name()
    }

    fn covers(&self, name: &SkillName) -> bool {
        self.names.is_empty() || self.names.iter().any(|pattern| pattern.matches(name))
    }

    pub(crate) fn require_on(&self, scope: Scope, name: &SkillName) -> Result<()> {
        self.require(scope)?;
        if self.covers(name) {
            Ok(())
        } else {
            Err(Error::forbidden(format!("this token is not for `{name}`")).hint("sign in with one that is"))
        }
    }

    pub(crate) fn acts_for(&self, owner: &Handle) -> bool {
        self.handle == *owner || self.teams.contains(owner)
    }

    pub(crate) fn is_admin(&self) -> bool {
        self.require(Scope::Admin).is_ok()
    }

    /// Whether the actor may manage `owner`, a team or themselves, and transfer its skills.
    pub(crate) fn leads(&self, owner: &Handle) -> bool {
        self.handle == *owner || self.led_teams.contains(owner) || self.is_admin()
    }

    /// Checks that the actor may publish under `owner`, and tag its skills.
    pub(crate) fn require_publisher(&self, name: &SkillName, owner: &Handle) -> Result<()> {
        self.require_on(Scope::Publish, name)?;
        if self.acts_for(owner) || self.is_admin() {
            return Ok(());
        }
        Err(Error::forbidden(format!("`{name}` belongs to another owner"))
            .hint("choose another name with --name or --prefix")
            .on_a_page("type another name"))
    }
}

impl Viewer {
    /// Somebody who is not signed in, if the registry lets them in at all.
    pub(crate) fn stranger(registry: &Registry) -> Result<Self> {
        if registry.settings.require_sign_in {
            Err(Error::unauthenticated("this registry is only for those who are signed in"))
        } else {
            Ok(Self(None))
        }
    }

    pub(crate) fn actor(&self) -> Result<&Actor> {
        self.0.as_ref().ok_or_else(|| Error::unauthenticated("this needs a token"))
    }

    /// Whether the viewer is one of a skill's owners, or an administrator.
    fn is_insider(&self, skill: &skill::Model) -> bool {
        self.0.as_ref().is_some_and(|actor| {
            actor.granted.is_none()
                && actor.covers(&skill.name)
                && (actor.role == Role::Admin || actor.acts_for(&skill.owner))
        })
    }

    pub(crate) fn sees(&self, skill: &skill::Model, version: &version::Model) -> bool {
        let reviews_it = |actor: &Actor| version.in_queue && actor.role >= Role::Reviewer && actor.covers(&skill.name);
        version.state.is_released() || self.investigates(skill) || self.0.as_ref().is_some_and(reviews_it)
    }

    /// Whether the viewer may read every version, even a revoked one's files, and reviewers' reasons.
    pub(crate) fn investigates(&self, skill: &skill::Model) -> bool {
        let reviews = |actor: &Actor| actor.granted.is_none() && actor.require_on(Scope::Review, &skill.name).is_ok();
        self.is_insider(skill) || self.0.as_ref().is_some_and(reviews)
    }

    /// The skills that the token is for.
    pub(crate) fn named(&self) -> Condition {
        match self.0.as_ref().map(|actor| &actor.names).filter(|names| !names.is_empty()) {
            Some(names) => matching(names),
            None => Condition::all().add(skill::Column::Id.is_not_null()),
        }
    }

    /// The skills that exist, as far as this viewer can tell. A reviewer reads a private one while it is in the queue.
    pub(crate) fn readable(&self) -> Condition {
        let public = Condition::all().add(skill::Column::Listed.eq(true)).add(skill::Column::Private.eq(false));
        let shown = Condition::all().add(skill::Column::Withdrawn.eq(false));
        let Some(actor) = &self.0 else { return shown.add(public) };
        let owners = actor.teams.iter().chain([&actor.handle]).map(Handle::as_str);
        let queued = version::Entity::find()
            .select_only()
            .column(version::Column::Skill)
            .filter(version::Column::InQueue.eq(true))
            .filter(version::Column::State.ne(Text(VersionState::Yanked)));
        let mut trusted = Condition::any().add(skill::Column::Owner.is_in(owners));
        if actor.role == Role::Reviewer {
            trusted = trusted.add(skill::Column::Name.in_subquery(queued.into_query()));
        }
        if actor.require(Scope::Review).is_ok() {
            trusted = trusted.add(skill::Column::Private.eq(false));
        }
        let trusted = actor.granted.as_ref().map_or(trusted, matching);
        let mut private = Condition::all().add(self.named());
        if actor.role != Role::Admin {
            private = private.add(trusted);
        }
        shown.add(Condition::any().add(public).add(private))
    }

    /// A skill that the viewer may change as one of its publishers.
    pub(super) async fn skill_to_edit(&self, write: &Write, name: &SkillName) -> Result<skill::Model> {
        let skill = self.skill(write, name).await?;
        self.actor()?.require_publisher(name, &skill.owner)?;
        Ok(skill)
    }

    pub(crate) async fn skill(&self, db: &impl ConnectionTrait, name: &SkillName) -> Result<skill::Model> {
        let query = skill::Entity::find().filter(skill::Column::Name.eq(name.as_str())).filter(self.readable());
        query.only(db).await?.ok_or_else(|| no_such_skill(name))
    }
}

/// The skills that any of `patterns` names.
pub(super) fn matching<'a>(patterns: impl IntoIterator<Item = &'a NamePattern>) -> Condition {
    let (prefixes, names): (Vec<_>, Vec<_>) = patterns.into_iter().partition(|pattern| pattern.prefix().is_some());
    let named = Condition::any().add(skill::Column::Name.is_in(names.into_iter().map(NamePattern::as_str)));
    let prefixes = prefixes.into_iter().filter_map(NamePattern::prefix);
    prefixes.fold(named, |any, prefix| any.add(skill::Column::Name.starts_with(prefix)))
}

/// The same words for a skill that is missing and one that is hidden.
pub(crate) fn no_such_skill(name: &SkillName) -> Error {
    Error::not_found(format!("there is no skill named `{name}`"))
        .hint("check the name, or search for it; a private skill shows only to those signed in with access")
}
