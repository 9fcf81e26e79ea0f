//! Machines' check-ins, and what a registry makes of them.
#![cfg(unix)]

mod check_ins;
mod incidents;
mod views;

use reqwest::Method;
use serde_json::{Value, json};

use crate::harness::*;
use crate::sync::{has, serve_policy, set_up};

/// A registry that takes check-ins, and has assigned `notes` and `csv` at 1.0.0 to everyone.
fn fleet_with(flags: &[&str]) -> (Server, User) {
    let server = Server::start_with(&[&["--fleet"], flags].concat());
    let admin = server.admin();
    admin.ok("collection create base");
    for name in ["notes", "csv"] {
        admin.publish(name, "1.0.0", "");
        admin.ok(&format!("collection add base {name}@^1"));
    }
    admin.ok("assign base --to everyone");
    (server, admin)
}

fn label(user: &User, text: &str) {
    let mut config: Value = user.read_json("../state/config.json5");
    config["skills"]["machineLabel"] = text.into();
    user.write("../state/config.json5", config.to_string());
}

/// A new user, whose machine has their name as its label.
fn machine(server: &Server, name: &str) -> User {
    let user = server.user(name, "member");
    label(&user, name);
    set_up(user)
}

fn machines(viewer: &User, flags: &str) -> Vec<Value> {
    viewer.ok(&format!("fleet list --json {flags}")).json().as_array().unwrap().clone()
}

fn labels(viewer: &User, flags: &str) -> Vec<String> {
    machines(viewer, flags).iter().map(|machine| machine["label"].as_str().unwrap().to_owned()).collect()
}

/// Each as `NAME STATE`.
fn states(report: &Value) -> Vec<String> {
    let line = |skill: &Value| format!("{} {}", skill["name"].as_str().unwrap(), skill["state"].as_str().unwrap());
    report["skills"].as_array().unwrap().iter().map(line).collect()
}

fn metrics(server: &Server) -> String {
    server.request(Method::GET, "/metrics").send().unwrap().text().unwrap()
}
