//! Logins, users, teams and tokens.

use registry_protocol::Handle;
use registry_protocol::api::{
    Invitation, LoginSecret, LoginState, Membership, NewTeam, NewToken, NewUser, PendingLogin, Team, Token, User,
    UserChange, WithLaterScopes,
};
use reqwest::Method;

use super::checked_id;
use crate::Result;
use crate::registry::remote::Remote;

impl Remote {
    pub fn begin_login(&self) -> Result<PendingLogin> {
        self.ask(Method::POST, "/v1/login", &())
    }

    /// The token, once the user has confirmed the code.
    pub fn collect_login(&self, login: &PendingLogin) -> Result<Option<String>> {
        Ok(self
            .ask::<LoginState>(Method::POST, "/v1/login/token", &LoginSecret { secret: login.secret.clone() })?
            .token)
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
        let body = if reserved { Some(()) } else { None };
        self.set(&format!("/v1/teams/{team}/prefixes/{prefix}"), body)
    }

    pub fn tokens(&self, user: Option<&Handle>) -> Result<Vec<Token>> {
        Ok(self.tokens_in_full(user)?.into_iter().map(|token| token.body).collect())
    }

    /// Like [`tokens`](Self::tokens), with the scopes that only a later release knows.
    pub fn tokens_in_full(&self, user: Option<&Handle>) -> Result<Vec<WithLaterScopes<Token>>> {
        self.get(&user.map_or_else(|| "/v1/tokens".to_owned(), |user| format!("/v1/tokens?user={user}")))
    }

    pub fn create_token(&self, token: &NewToken) -> Result<Token> {
        self.ask(Method::POST, "/v1/tokens", token)
    }

    pub fn revoke_token(&self, id: &str) -> Result<()> {
        self.set(&format!("/v1/tokens/{}", checked_id(id, "token")?), None::<()>)
    }
}
