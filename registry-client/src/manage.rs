//! The parts of a registry's API for reviewing, and for managing skills and accounts.

use registry_protocol::api::{
    Appeal, Case, CiLogin, CiToken, Collection, CollectionChange, CollectionSummary, Decision, Invitation, LoginSecret,
    LoginState, MemberRange, Membership, NewCollection, NewTeam, NewToken, NewUser, NewWaiver, PendingLogin,
    PublisherEntry, Queue, QueueQuery, SkillChange, StateChange, Sweep, Swept, Team, Token, TrustedPublisher, User,
    UserChange,
};
use registry_protocol::{Handle, Hash, Selector, SkillName, Version};
use reqwest::Method;
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::{Error, Remote, Result};

impl Remote {
    fn ask<T: DeserializeOwned>(&self, method: Method, path: &str, body: &impl Serialize) -> Result<T> {
        self.http.json(self.http.request(method, path).json(body))
    }

    fn tell(&self, method: Method, path: &str, body: &impl Serialize) -> Result<()> {
        self.http.send(self.http.request(method, path).json(body)).map(drop)
    }

    pub fn begin_login(&self) -> Result<PendingLogin> {
        self.ask(Method::POST, "/v1/login", &())
    }

    /// The token, once the user has confirmed the code.
    pub fn collect_login(&self, login: &PendingLogin) -> Result<Option<String>> {
        Ok(self
            .ask::<LoginState>(Method::POST, "/v1/login/token", &LoginSecret { secret: login.secret.clone() })?
            .token)
    }

    pub fn queue(&self, query: &QueueQuery) -> Result<Queue> {
        self.http.json(self.http.request(Method::GET, "/v1/review").query(query))
    }

    pub fn case(&self, name: &SkillName, version: &Version) -> Result<Case> {
        self.get(&format!("/v1/review/{name}/{version}"))
    }

    pub fn decide(&self, name: &SkillName, version: &Version, decision: &Decision) -> Result<()> {
        self.tell(Method::POST, &format!("/v1/review/{name}/{version}"), decision)
    }

    pub fn waive(&self, name: &SkillName, version: &Version, waiver: &NewWaiver) -> Result<()> {
        self.tell(Method::POST, &format!("/v1/review/{name}/{version}/waivers"), waiver)
    }

    pub fn withdraw_waiver(&self, name: &SkillName, fingerprint: Hash) -> Result<()> {
        self.set(&format!("/v1/waivers/{name}/{fingerprint}"), None::<()>)
    }

    pub fn appeal(&self, name: &SkillName, version: &Version, message: String) -> Result<()> {
        self.tell(Method::POST, &format!("/v1/skills/{name}/{version}/appeal"), &Appeal { message })
    }

    pub fn collections(&self) -> Result<Vec<CollectionSummary>> {
        self.get("/v1/collections")
    }

    pub fn collection(&self, name: &SkillName) -> Result<Collection> {
        self.get(&format!("/v1/collections/{name}"))
    }

    pub fn create_collection(&self, name: SkillName, settings: CollectionChange) -> Result<()> {
        self.tell(Method::POST, "/v1/collections", &NewCollection { name, settings })
    }

    pub fn change_collection(&self, name: &SkillName, change: &CollectionChange) -> Result<()> {
        self.tell(Method::PATCH, &format!("/v1/collections/{name}"), change)
    }

    pub fn delete_collection(&self, name: &SkillName) -> Result<()> {
        self.set(&format!("/v1/collections/{name}"), None::<()>)
    }

    /// With no range, takes the skill out.
    pub fn set_collected(&self, name: &SkillName, skill: &SkillName, range: Option<Selector>) -> Result<()> {
        self.set(&format!("/v1/collections/{name}/skills/{skill}"), range.map(|range| MemberRange { range }))
    }

    pub fn change_skill(&self, name: &SkillName, change: &SkillChange) -> Result<()> {
        self.tell(Method::PATCH, &format!("/v1/skills/{name}"), change)
    }

    pub fn set_state(&self, name: &SkillName, version: &Version, change: &StateChange) -> Result<()> {
        self.set(&format!("/v1/skills/{name}/{version}/state"), Some(change))
    }

    pub fn sweep(&self, sweep: &Sweep) -> Result<Vec<Swept>> {
        self.ask(Method::POST, "/v1/revocations", sweep)
    }

    pub fn publishers(&self, name: &SkillName) -> Result<Vec<PublisherEntry>> {
        self.get(&format!("/v1/publishers/{name}"))
    }

    pub fn add_publisher(&self, name: &SkillName, publisher: &TrustedPublisher) -> Result<PublisherEntry> {
        self.ask(Method::POST, &format!("/v1/publishers/{name}"), publisher)
    }

    pub fn remove_publisher(&self, name: &SkillName, id: &str) -> Result<()> {
        self.set(&format!("/v1/publishers/{name}/{}", checked_id(id, "publisher")?), None::<()>)
    }

    /// This registry as a CI job may use it: to publish one skill, for a few minutes.
    pub fn as_job(&self, name: &SkillName, id_token: &str) -> Result<Self> {
        let login = CiLogin { name: name.clone(), id_token: id_token.to_owned() };
        let mut remote = self.clone();
        remote.http.token = Some(self.ask::<CiToken>(Method::POST, "/v1/login/ci", &login)?.token);
        Ok(remote)
    }

    pub fn users(&self) -> Result<Vec<User>> {
        self.get("/v1/users")
    }

    pub fn add_user(&self, user: &NewUser) -> Result<Invitation> {
        self.ask(Method::POST, "/v1/users", user)
    }

    pub fn invite(&self, user: &Handle) -> Result<Invitation> {
        self.ask(Method::POST, &format!("/v1/users/{user}/invitation"), &())
    }

    pub fn change_user(&self, user: &Handle, change: &UserChange) -> Result<User> {
        self.ask(Method::PATCH, &format!("/v1/users/{user}"), change)
    }

    pub fn teams(&self) -> Result<Vec<Team>> {
        self.get("/v1/teams")
    }

    pub fn create_team(&self, handle: Handle) -> Result<()> {
        self.tell(Method::POST, "/v1/teams", &NewTeam { handle })
    }

    /// With `None`, takes the user out of the team.
    pub fn set_member(&self, team: &Handle, user: &Handle, membership: Option<Membership>) -> Result<()> {
        self.set(&format!("/v1/teams/{team}/members/{user}"), membership)
    }

    pub fn set_prefix(&self, team: &Handle, prefix: &Handle, reserved: bool) -> Result<()> {
        self.set(&format!("/v1/teams/{team}/prefixes/{prefix}"), reserved.then_some(()))
    }

    pub fn tokens(&self, user: Option<&Handle>) -> Result<Vec<Token>> {
        self.get(&user.map_or_else(|| "/v1/tokens".to_owned(), |user| format!("/v1/tokens?user={user}")))
    }

    pub fn create_token(&self, token: &NewToken) -> Result<Token> {
        self.ask(Method::POST, "/v1/tokens", token)
    }

    pub fn revoke_token(&self, id: &str) -> Result<()> {
        self.set(&format!("/v1/tokens/{}", checked_id(id, "token")?), None::<()>)
    }
}

/// This also keeps a secret that was pasted by mistake out of the URL, and so out of proxies' logs.
fn checked_id<'a>(id: &'a str, what: &str) -> Result<&'a str> {
    if id.is_empty() || !id.bytes().all(|byte| byte.is_ascii_alphanumeric()) {
        return Err(
            Error::failed(format!("that is not a {what}'s id")).hint(format!("`registry {what} list` shows the ids"))
        );
    }
    Ok(id)
}
