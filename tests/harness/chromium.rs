use std::io::{BufRead, BufReader};
use std::process::{Command, Stdio};

use reqwest::Method;
use serde_json::{Value, json};

use super::{Running, eventually, http};

/// A real browser, driven over WebDriver.
pub(crate) struct Chromium {
    session: String,
    _driver: Running,
    _profile: tempfile::TempDir,
}

#[cfg(unix)]
fn is_root(own_folder: &std::path::Path) -> bool {
    std::os::unix::fs::MetadataExt::uid(&own_folder.metadata().unwrap()) == 0
}

#[cfg(not(unix))]
fn is_root(_: &std::path::Path) -> bool {
    false
}

fn call(method: Method, url: &str, body: Value) -> Result<Value, Value> {
    let request = if method == Method::POST { http().post(url).json(&body) } else { http().request(method, url) };
    let reply = request.send().unwrap();
    let is_success = reply.status().is_success();
    let value = reply.json::<Value>().unwrap()["value"].take();
    if is_success { Ok(value) } else { Err(value) }
}

impl Chromium {
    pub(crate) fn start() -> Self {
        let mut driver = Running(
            Command::new("chromedriver")
                .arg("--port=0")
                .stdout(Stdio::piped())
                .spawn()
                .expect("chromedriver is on PATH"),
        );
        let mut lines = BufReader::new(driver.0.stdout.as_mut().unwrap()).lines().map(Result::unwrap);
        let port = lines
            .find_map(|line| Some(line.split_once("successfully on port ")?.1.trim_end_matches('.').to_owned()))
            .unwrap();
        let profile = tempfile::tempdir().unwrap();
        let mut flags = [
            "--headless",
            "--disable-gpu",
            "--disable-quic",
            "--no-first-run",
            "--disable-background-networking",
            "--disable-component-update",
            "--disable-sync",
            "--disable-dev-shm-usage",
            "--no-proxy-server",
            "--window-size=1280,900",
            "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1, EXCLUDE localhost",
        ]
        .map(str::to_owned)
        .to_vec();
        flags.push(format!("--user-data-dir={}", profile.path().display()));
        // Chromium refuses to start as root with its sandbox.
        flags.extend(is_root(profile.path()).then(|| "--no-sandbox".to_owned()));
        let wanted = json!({"capabilities": {"alwaysMatch": {"acceptInsecureCerts": true, "goog:chromeOptions": {"args": flags}, "timeouts": {"implicit": 10_000}}}});
        let url = format!("http://127.0.0.1:{port}/session");
        let session = format!("{url}/{}", call(Method::POST, &url, wanted).unwrap()["sessionId"].as_str().unwrap());
        Self { session, _driver: driver, _profile: profile }
    }

    #[track_caller]
    fn post(&self, path: &str, body: Value) -> Value {
        call(Method::POST, &format!("{}{path}", self.session), body).unwrap()
    }

    pub(crate) fn open(&self, url: &str) {
        self.post("/url", json!({ "url": url }));
    }

    pub(crate) fn evaluate(&self, expression: &str) -> Value {
        self.post("/execute/sync", json!({"script": format!("return {expression}"), "args": []}))
    }

    #[track_caller]
    fn element(&self, selector: &str) -> String {
        let found = self.post("/element", json!({"using": "css selector", "value": selector}));
        format!("/element/{}", found.as_object().unwrap().values().next().unwrap().as_str().unwrap())
    }

    #[track_caller]
    pub(crate) fn fill(&self, selector: &str, text: &str) {
        self.post(&format!("{}/value", self.element(selector)), json!({ "text": text }));
    }

    #[track_caller]
    pub(crate) fn click(&self, selector: &str) {
        self.post(&format!("{}/click", self.element(selector)), json!({}));
    }

    /// Clicks, and waits for the page that it leads to.
    #[track_caller]
    pub(crate) fn follow(&self, selector: &str) {
        self.evaluate("window.isOldPage = true");
        self.click(selector);
        let has_loaded = json!({"script": "return !window.isOldPage && document.readyState == 'complete'", "args": []});
        eventually(|| {
            (call(Method::POST, &format!("{}/execute/sync", self.session), has_loaded.clone()) == Ok(json!(true)))
                .then_some(())
        });
    }

    /// The text that a person sees in an element.
    #[track_caller]
    pub(crate) fn text(&self, selector: &str) -> String {
        call(Method::GET, &format!("{}{}/text", self.session, self.element(selector)), Value::Null)
            .unwrap()
            .as_str()
            .unwrap()
            .to_owned()
    }

    /// Sends a DevTools command.
    pub(crate) fn devtools(&self, command: &str, parameters: Value) {
        self.post("/goog/cdp/execute", json!({"cmd": command, "params": parameters}));
    }
}

impl Drop for Chromium {
    fn drop(&mut self) {
        drop(http().delete(&self.session).send());
    }
}
