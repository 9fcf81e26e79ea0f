use std::io::{BufRead, BufReader};
use std::path::Path;
use std::process::{Child, Command, Stdio};

use reqwest::Method;
use reqwest::blocking::RequestBuilder;
use serde_json::Value;
use tempfile::TempDir;

use super::{Run, User, clean_command, http};

pub(crate) const ADMIN_TOKEN: &str = "the-first-administrator";

pub(crate) struct Server {
    pub(crate) url: String,
    pub(crate) key: String,
    data: TempDir,
    /// Where it keeps its data.
    stores: Vec<(&'static str, String)>,
    child: Option<Child>,
}

pub(crate) fn server_command() -> Command {
    clean_command(env!("CARGO_BIN_EXE_registry-server"))
}

impl Server {
    pub(crate) fn start() -> Self {
        Self::start_with(&[])
    }

    pub(crate) fn start_with(flags: &[&str]) -> Self {
        let data = tempfile::Builder::new().prefix("test").rand_bytes(12).tempdir().unwrap();
        let id = data.path().file_name().unwrap().to_str().unwrap().to_lowercase();
        let mut stores = vec![("REGISTRY_DATA_DIR", data.path().display().to_string())];
        if let Ok(url) = std::env::var("TEST_DATABASE_URL") {
            assert!(
                Command::new("psql").args([&url, "-qc", &format!("CREATE DATABASE {id}")]).status().unwrap().success()
            );
            stores.push(("REGISTRY_DATABASE_URL", format!("{url}/{id}")));
        }
        if let Ok(url) = std::env::var("TEST_STORAGE_URL") {
            stores.push(("REGISTRY_STORAGE_URL", format!("{url}/{id}")));
        }
        let mut server = Self { url: String::new(), key: String::new(), data, stores, child: None };
        server.restart(flags);
        server
    }

    /// The server's binary, set to this registry's data.
    pub(crate) fn command(&self) -> Command {
        let mut command = server_command();
        command.envs(self.stores.clone());
        command
    }

    /// Kills the server as `kill -9` does.
    pub(crate) fn kill(&mut self) {
        if let Some(mut child) = self.child.take() {
            child.kill().unwrap();
            child.wait().unwrap();
        }
    }

    /// Starts it again on the same data, at another address.
    pub(crate) fn restart(&mut self, flags: &[&str]) {
        self.kill();
        let mut command = self.command();
        command
            .args(["--listen", "127.0.0.1:0", "--workers", "2"])
            .args(flags)
            .env("REGISTRY_ADMIN_TOKEN", ADMIN_TOKEN);
        let child = self.child.insert(command.stdout(Stdio::piped()).spawn().unwrap());
        let mut lines = BufReader::new(child.stdout.take().unwrap()).lines().map(Result::unwrap);
        self.url = lines.next().expect("the server starts").rsplit(' ').next().unwrap().to_owned();
        let key = lines.find_map(|line| Some(line.split_once("--key ")?.1.split(' ').next()?.to_owned()));
        self.key = key.expect("it prints its key");
    }

    /// The flags that make another server this one's mirror.
    pub(crate) fn mirror_flags<'a>(&'a self, more: &[&'a str]) -> Vec<&'a str> {
        [&["--mirror-of", &self.url, "--mirror-key", &self.key, "--mirror-interval", "100ms"], more].concat()
    }

    pub(crate) fn mirror(&self, flags: &[&str]) -> Self {
        Self::start_with(&self.mirror_flags(flags))
    }

    /// Somebody who trusts this registry, and reaches it only through `mirror`.
    pub(crate) fn reader_via(&self, mirror: &str) -> User {
        let user = User::new();
        user.ok(&format!("trust add {} --key {} --mirror {mirror}", self.url, self.key));
        user
    }

    /// Waits until this mirror has all that it can get from `origin`.
    #[track_caller]
    pub(crate) fn catch_up(&self, origin: &Self) {
        let head = origin.get("/v1/log/head");
        let size: u64 = head["checkpoint"].as_str().unwrap().lines().nth(1).unwrap().parse().unwrap();
        super::eventually(|| (self.get("/v1/mirror/status")["since"] == size).then_some(()));
    }

    pub(crate) fn data(&self) -> &Path {
        self.data.path()
    }

    /// Somebody who trusts this registry and is not signed in.
    pub(crate) fn reader(&self) -> User {
        let user = User::new();
        user.ok(&format!("trust add {} --key {}", self.url, self.key));
        user
    }

    pub(crate) fn signed_in(&self, token: &str) -> User {
        let user = User::new();
        user.ok(&format!("login {} --token {token} --key {}", self.url, self.key));
        user
    }

    pub(crate) fn admin(&self) -> User {
        self.signed_in(ADMIN_TOKEN)
    }

    /// Adds a user, and gives a token with every scope that their role allows.
    pub(crate) fn add_user(&self, name: &str, role: &str) -> String {
        let admin = self.admin();
        admin.ok(&format!("user add {name} --role {role}"));
        let scopes = if role == "member" { "publish" } else { "publish,review" };
        admin.ok(&format!("token create tests --user {name} --scope {scopes}")).stdout.trim().to_owned()
    }

    pub(crate) fn user(&self, name: &str, role: &str) -> User {
        self.signed_in(&self.add_user(name, role))
    }

    /// The path of a new link for a user to set their password.
    pub(crate) fn invitation(&self, name: &str) -> String {
        self.admin().ok(&format!("user invite {name}")).stdout.trim().replace(&self.url, "")
    }

    pub(crate) fn request(&self, method: Method, path: &str) -> RequestBuilder {
        http().request(method, format!("{}{path}", self.url))
    }

    pub(crate) fn get(&self, path: &str) -> Value {
        self.request(Method::GET, path).send().unwrap().error_for_status().unwrap().json().unwrap()
    }

    /// The reply to `/v1/resolve`, for a reader who has seen `since` leaves.
    pub(crate) fn resolve(&self, name: &str, selector: &str, since: u64) -> Value {
        let body = serde_json::json!({ "wanted": [{ "name": name, "selector": selector }], "log": { "since": since } });
        self.request(Method::POST, "/v1/resolve").json(&body).send().unwrap().json().unwrap()
    }

    /// Another registry with this one's name and present key, as a thief of that key could run.
    pub(crate) fn impostor(&self) -> Self {
        let key = self.data().join("stolen.pem");
        std::fs::copy(self.data().join("signing-key.pem"), &key).unwrap();
        Self::start_with(&["--signing-key", key.to_str().unwrap(), "--log-name", self.key.split('+').next().unwrap()])
    }

    /// Gives the new key.
    pub(crate) fn rotate_key(&self) -> String {
        Run::from(self.command().arg("rotate-key").output().unwrap()).exits(0).stdout.trim().to_owned()
    }

    /// Publishes with no client in between.
    pub(crate) fn upload(&self, query: &str, archive: Vec<u8>) -> (u16, Value) {
        let reply = self
            .request(Method::POST, &format!("/v1/skills?{query}"))
            .bearer_auth(ADMIN_TOKEN)
            .body(archive)
            .send()
            .unwrap();
        (reply.status().as_u16(), reply.json().unwrap())
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.kill();
    }
}
