//! Committed files that come from the code. With `UPDATE=1`, these tests write them.

use std::collections::BTreeMap;
use std::process::Command;

use serde_json::Value;

use crate::harness::*;

const NOTE: &str = "<!-- Generated. To update it: UPDATE=1 cargo test --test e2e generated -->";

#[track_caller]
fn assert_current(path: &str, text: &str) {
    let file = format!("{}/{path}", env!("CARGO_MANIFEST_DIR"));
    if std::env::var_os("UPDATE").is_some() {
        std::fs::write(&file, text).unwrap();
    }
    let committed = std::fs::read_to_string(file).unwrap().replace("\r\n", "\n");
    assert!(committed == text, "{path} is stale; run `UPDATE=1 cargo test --test e2e generated`");
}

#[test]
fn the_openapi_document_is_current() {
    assert_current(
        "openapi/openapi.json",
        &Run::from(server_command().arg("openapi").output().unwrap()).exits(0).stdout,
    );
}

#[test]
fn the_rule_reference_is_current() {
    assert_current("docs/reference/rules.md", &User::new().ok("rules").stdout);
}

/// A command's help and then its subcommands', without the options that they have from above.
fn help(program: &dyn Fn() -> Command, words: &[&str], inherited: &[&str]) -> String {
    let text =
        Run::from(program().args(&words[1..]).arg("-h").env("COLUMNS", "1000").output().unwrap()).exits(0).stdout;
    let text = text.replace(".exe", "");
    let sections = || text.trim_end().split("\n\n");
    let flag_in =
        |line: &'_ str| line.split_whitespace().take(2).find(|word| word.starts_with("--")).map(str::to_owned);
    let is_inherited = |line: &&str| flag_in(line).is_some_and(|flag| inherited.contains(&flag.as_str()));
    let own = sections().map(|section| section.lines().filter(|line| !is_inherited(line)).collect::<Vec<_>>());
    let own: Vec<_> =
        own.filter(|lines| lines.len() > 1 || !lines[0].ends_with(':')).map(|lines| lines.join("\n")).collect();
    let mut page = format!(
        "\n{} `{}`\n\n```text\n{}\n```\n",
        "#".repeat(words.len().clamp(2, 3)),
        words.join(" "),
        own.join("\n\n")
    );

    let flags: Vec<_> = text.lines().filter_map(flag_in).collect();
    let flags: Vec<_> = if words.len() == 1 {
        flags.iter().map(String::as_str).filter(|flag| *flag != "--version").collect()
    } else {
        inherited.to_vec()
    };
    let commands = sections().filter_map(|section| section.strip_prefix("Commands:\n")).flat_map(str::lines);
    for name in commands.filter_map(|line| line.split_whitespace().next()).filter(|name| *name != "help") {
        page += &help(program, &[words, &[name]].concat(), &flags);
    }
    page
}

#[test]
fn the_command_references_are_current() {
    let user = User::new();
    let client = help(&|| user.command(""), &["registry"], &[]);
    assert_current("docs/reference/client.md", &format!("# The `registry` command\n\n{NOTE}\n{client}"));
    let server = help(&server_command, &["registry-server"], &[]);
    assert_current("docs/reference/server.md", &format!("# The server's flags and commands\n\n{NOTE}\n{server}"));
}

fn describe(root: &Value, schema: &Value, key: String, rows: &mut BTreeMap<String, String>) {
    let target = schema.pointer("/anyOf/0").unwrap_or(schema);
    let target = target["$ref"].as_str().map_or(target, |path| root.pointer(&path[1..]).unwrap());
    if target["properties"].is_null()
        && let Some(meaning) = schema["description"].as_str()
    {
        let kind = match (target["enum"].as_array(), target.pointer("/type/0").unwrap_or(&target["type"]).as_str()) {
            (Some(words), _) => words.iter().map(|word| format!("`{word}`")).collect::<Vec<_>>().join(", "),
            (_, kind) => kind.unwrap_or("any").to_owned(),
        };
        rows.insert(key, format!("{kind} | {}", meaning.replace('\n', " ")));
    } else if let Some(fields) = target["properties"].as_object() {
        for (name, field) in fields {
            describe(root, field, format!("{key}.{name}"), rows);
        }
    } else {
        assert!(target["additionalProperties"].is_object(), "`{key}` has no description");
        describe(root, &target["additionalProperties"], format!("{key}.NAME"), rows);
    }
}

#[test]
fn the_configuration_reference_is_current() {
    let mut rows = BTreeMap::new();
    for schema in registry_client::config_schemas().iter().chain([&registry_runtime::config_schema()]) {
        describe(schema, schema, String::new(), &mut rows);
    }
    let rows: String = rows.iter().map(|(key, row)| format!("| `{}` | {row} |\n", &key[1..])).collect();
    let intro = "The keys of [`config.json5`](../installing.md#your-files). Any may be left out.";
    let page = format!("# Configuration\n\n{NOTE}\n\n{intro}\n\n| Key | Type | Meaning |\n| --- | --- | --- |\n{rows}");
    assert_current("docs/reference/configuration.md", &page);
}
