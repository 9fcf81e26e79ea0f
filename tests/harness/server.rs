use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use reqwest::Method;
use reqwest::blocking::RequestBuilder;
use serde_json::Value;
use tempfile::TempDir;

use super::balancer::Balancer;
use super::{Run, Running, User, clean_command, http};

pub(crate) const ADMIN_TOKEN: &str = "the-first-administrator";

pub(crate) struct Server {
    pub(crate) url: String,
    pub(crate) key: String,
    pub(crate) running: Vec<Replica>,
    balancer: Option<Balancer>,
    replicas: usize,
    /// Its `registry-server`.
    pub(crate) program: PathBuf,
    data: TempDir,
    /// Where it keeps its data.
    stores: Vec<(&'static str, String)>,
}

/// Where a registry keeps its data. By default, in SQLite and local files.
#[derive(Default)]
pub(crate) struct Stores {
    pub(crate) database: Option<String>,
    pub(crate) storage: Option<String>,
    pub(crate) variables: Vec<(&'static str, String)>,
    pub(crate) replicas: usize,
}

impl Stores {
    pub(crate) fn from_env() -> Self {
        let [database, storage, replicas] =
            ["TEST_DATABASE_URL", "TEST_STORAGE_URL", "TEST_REPLICAS"].map(|name| std::env::var(name).ok());
        Self { database, storage, variables: Vec::new(), replicas: replicas.map_or(1, |count| count.parse().unwrap()) }
    }
}

pub(crate) struct Replica {
    pub(crate) url: String,
    pub(crate) key: String,
    pub(crate) process: Running,
}

impl Replica {
    pub(crate) fn start(mut command: Command, flags: &[&str]) -> Self {
        command
            .env("REGISTRY_LISTEN", "127.0.0.1:0")
            .args(["--workers", "2"])
            .args(flags)
            .env("REGISTRY_ADMIN_TOKEN", ADMIN_TOKEN);
        let mut process = Running(command.stdout(Stdio::piped()).spawn().unwrap());
        let mut lines = BufReader::new(process.0.stdout.take().unwrap()).lines().map(Result::unwrap);
        let url = lines.next().expect("the server starts").rsplit(' ').next().unwrap().to_owned();
        let key = lines.find_map(|line| Some(line.split_once("--key ")?.1.split(' ').next()?.to_owned()));
        Self { url, key: key.expect("it prints its key"), process }
    }
}

pub(crate) fn server_command() -> Command {
    clean_command(env!("CARGO_BIN_EXE_registry-server"))
}

impl Server {
    pub(crate) fn start() -> Self {
        Self::start_with(&[])
    }

    pub(crate) fn start_with(flags: &[&str]) -> Self {
        let mut server = Self::unstarted(&Stores::from_env());
        server.restart(flags);
        server
    }

    /// An empty data folder, database and prefix.
    pub(crate) fn unstarted(on: &Stores) -> Self {
        let data = tempfile::Builder::new().prefix("test").rand_bytes(12).tempdir().unwrap();
        let id = data.path().file_name().unwrap().to_str().unwrap().to_lowercase();
        let mut stores = vec![("REGISTRY_DATA_DIR", data.path().display().to_string())];
        if let Some(url) = &on.database {
            assert!(
                Command::new("psql").args([url, "-qc", &format!("CREATE DATABASE {id}")]).status().unwrap().success()
            );
            stores.push(("REGISTRY_DATABASE_URL", format!("{url}/{id}")));
        }
        stores.extend(on.storage.as_ref().map(|url| ("REGISTRY_STORAGE_URL", format!("{url}/{id}"))));
        stores.extend(on.variables.clone());
        let (url, key) = Default::default();
        let program = env!("CARGO_BIN_EXE_registry-server").into();
        Self { url, key, program, data, stores, replicas: on.replicas.max(1), running: Vec::new(), balancer: None }
    }

    /// The value of one of the variables that say where its data is.
    pub(crate) fn store(&self, name: &str) -> Option<&str> {
        self.stores.iter().find(|(known, _)| *known == name).map(|(_, value)| value.as_str())
    }

    /// Runs one of the server's own commands on its data.
    pub(crate) fn operate(&self, line: &str) -> Run {
        self.command().args(line.split(' ')).output().unwrap().into()
    }

    /// The server's binary, set to this registry's data.
    pub(crate) fn command(&self) -> Command {
        let mut command = clean_command(self.program.to_str().unwrap());
        command.envs(self.stores.clone());
        command
    }

    /// Kills every replica as `kill -9` does.
    pub(crate) fn kill(&mut self) {
        self.balancer = None;
        self.running.clear();
    }

    /// Starts it again on the same data, at another address.
    pub(crate) fn restart(&mut self, flags: &[&str]) {
        self.kill();
        self.balancer = (self.replicas > 1).then(Balancer::start);
        let mut flags = flags.to_vec();
        if let Some(balancer) = &self.balancer {
            // So that each request is a connection, and goes to the other replica.
            flags.extend(["--keep-alive", "0"]);
            if !flags.contains(&"--public-url") {
                flags.extend(["--public-url", &balancer.url]);
            }
        }
        self.running = (0..self.replicas).map(|_| Replica::start(self.command(), &flags)).collect();
        if let Some(balancer) = &self.balancer {
            balancer.send_to(self.running.iter().map(|replica| &replica.url));
        }
        self.url = self.balancer.as_ref().map_or(&self.running[0].url, |balancer| &balancer.url).clone();
        self.key = self.running[0].key.clone();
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

    /// Whether its archives are under `data()`, where a test can look at them.
    pub(crate) fn has_local_storage(&self) -> bool {
        self.store("REGISTRY_STORAGE_URL").is_none()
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
        let link = self.admin().ok(&format!("user invite {name}")).stdout;
        link[link.find("/invitation/").unwrap()..].trim().to_owned()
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

    /// The same, for an upload that must make a new version.
    #[track_caller]
    pub(crate) fn upload_ok(&self, query: &str, archive: Vec<u8>) -> Value {
        let (status, reply) = self.upload(query, archive);
        assert_eq!(status, 201, "{reply}");
        reply
    }
}
