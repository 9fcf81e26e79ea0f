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
    /// Starts a sign-in that the user confirms in a browser. Then poll [`collect_login`](Self::collect_login).
    pub fn begin_login(&self) -> Result<PendingLogin> {
        self.ask(Method::POST, "/v1/login", &())
    }

    /// The token, once the user has confirmed the code.
    pub fn collect_login(&self, login: &PendingLogin) -> Result<Option<String>> {
        let request = self.http.request(Method::POST, "/v1/login/token").query(&[("machine", whoami::hostname().ok())]);
        Ok(self.http.json::<LoginState>(request.json(&LoginSecret { secret: login.secret.clone() }))?.token)
    }

    /// Ends the token in use, if it came from a sign-in in the browser. Tokens that were made with it stay.
    pub fn end_login(&self) -> Result<()> {
        self.http.send(self.http.request(Method::POST, "/v1/logout")).map(drop)
    }

    /// Lists the registry's user accounts.
    pub fn users(&self) -> Result<Vec<User>> {
        self.get("/v1/users")
    }

    /// Creates an account, and gives the link with which its user sets a password.
    pub fn add_user(&self, user: &NewUser) -> Result<Invitation> {
        self.ask(Method::POST, "/v1/users", user)
    }

    /// Makes a new link with which an existing user sets a password.
    pub fn invite(&self, user: &Handle) -> Result<Invitation> {
        self.ask(Method::POST, &format!("/v1/users/{user}/invitation"), &())
    }

    /// Changes a user's role, or disables or enables their account.
    pub fn change_user(&self, user: &Handle, change: &UserChange) -> Result<User> {
        self.ask(Method::PATCH, &format!("/v1/users/{user}"), change)
    }

    /// Lists the registry's teams.
    pub fn teams(&self) -> Result<Vec<Team>> {
        self.get("/v1/teams")
    }

    /// Creates a team, which can then own skills. Add users with [`set_member`](Self::set_member).
    pub fn create_team(&self, handle: Handle) -> Result<()> {
        self.tell(Method::POST, "/v1/teams", &NewTeam { handle })
    }

    /// Adds a user to a team or changes their membership. With `None`, takes them out.
    pub fn set_member(&self, team: &Handle, user: &Handle, membership: Option<Membership>) -> Result<()> {
        self.set(&format!("/v1/teams/{team}/members/{user}"), membership)
    }

    /// Reserves new skill names that start with `prefix-` for a team, or with `false` gives the prefix up.
    pub fn set_prefix(&self, team: &Handle, prefix: &Handle, reserved: bool) -> Result<()> {
        let body = if reserved { Some(()) } else { None };
        self.set(&format!("/v1/teams/{team}/prefixes/{prefix}"), body)
    }

    /// Lists the API tokens of `user`, or with `None` those of the signed-in user.
    pub fn tokens(&self, user: Option<&Handle>) -> Result<Vec<Token>> {
        Ok(self.tokens_in_full(user)?.into_iter().map(|token| token.body).collect())
    }

    /// Like [`tokens`](Self::tokens), with the scopes that only a later release knows.
    pub fn tokens_in_full(&self, user: Option<&Handle>) -> Result<Vec<WithLaterScopes<Token>>> {
        self.get(&user.map_or_else(|| "/v1/tokens".to_owned(), |user| format!("/v1/tokens?user={user}")))
    }

    /// Creates an API token. Only this reply has its secret.
    pub fn create_token(&self, token: &NewToken) -> Result<Token> {
        self.ask(Method::POST, "/v1/tokens", token)
    }

    /// Stops a token from working. It takes the token's id, not its secret.
    pub fn revoke_token(&self, id: &str) -> Result<()> {
        self.set(&format!("/v1/tokens/{}", checked_id(id, "token")?), None::<()>)
    }
}
