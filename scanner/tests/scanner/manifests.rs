use registry_protocol::Severity;
use registry_scanner::Scan;
use serde_json::{Value, json};

use crate::build::*;

fn scan_text(text: impl AsRef<[u8]>) -> Scan {
    scan(&zip_of(&[("my-folder/SKILL.md", text)]))
}

fn scan_fields(yaml: &str) -> Scan {
    scan_text(format!("---\n{yaml}\n---\nBody.\n"))
}

fn permissions(scan: &Scan) -> Value {
    assert_eq!(blocks(scan), [""; 0], "{:?}", scan.report().findings);
    serde_json::to_value(&scan.report().permissions).unwrap()
}

#[test]
fn line_endings_a_bom_and_blank_lines_change_nothing() {
    let clean = "---\nname: demo\ndescription: >\n  Two\n  lines.\nallowed-tools: Read\n---\nRun !`date`.\n";
    let expected = scan_text(clean);
    assert_eq!(permissions(&expected)["toolAccess"], json!(["Read"]));
    for text in [
        clean.replace('\n', "\r\n"),
        clean.replace('\n', "\r"),
        format!("\u{feff}{clean}"),
        format!("\n \n{clean}"),
        clean.replace("---", "--- "),
    ] {
        let scan = scan_text(&text);
        assert_eq!((scan.manifest(), permissions(&scan)), (expected.manifest(), permissions(&expected)), "{text:?}");
        assert_eq!(scan.report().findings, expected.report().findings);
        assert_eq!(scan.tree().iter().next().unwrap().1.bytes, text.as_bytes());
    }
}

#[test]
fn a_version_keeps_its_source_text() {
    for (yaml, version) in [
        ("version: 1.10", "1.10"),
        ("version: v2", "v2"),
        ("metadata:\n  version: 1.20", "1.20"),
        ("version: 3\nmetadata: {version: '1.0'}", "3"),
        ("description: a: b\nversion: 1.10", "1.10"),
    ] {
        assert_eq!(scan_fields(yaml).manifest().version.as_deref(), Some(version), "{yaml}");
    }
}

#[test]
fn a_name_is_slugged_or_taken_from_the_folder() {
    for (scan, name) in [
        (scan_fields("name: LLM Wallet"), "llm-wallet"),
        (scan_fields("name: 天气"), "my-folder"),
        (scan_fields("name: 2048"), "2048"),
        (scan_text("# Only a title\n"), "my-folder"),
    ] {
        assert_eq!(scan.name().unwrap().as_str(), name);
        assert_eq!(scan.report().worst(), Some(Severity::Note));
    }
}

#[test]
fn prose_that_breaks_yaml_is_read_as_it_was_meant() {
    for description in
        ["Use when: asked", "\"Quoted\" then more", "[beta] Does: things", "`code` first", "@team's tool"]
    {
        let scan = scan_fields(&format!("description: {description}\nallowed-tools: Read"));
        assert_eq!(scan.manifest().description.as_deref(), Some(description));
        assert_eq!(permissions(&scan)["toolAccess"], json!(["Read"]));
    }
}

#[test]
fn frontmatter_that_could_hide_a_permission_is_rejected_with_its_place() {
    for (text, cause) in [
        ("---\nname: a\nallowed-tools: [Read\n---\n", "line 3, column"),
        ("\n---\nname: a\nname: b\n---\n", "line 4, column 1"),
        ("---\ndescription: a: b\n  allowed-tools: Bash\n---\n", "line 2, column"),
        ("---\nallowed-tools: Bash\n", "no closing"),
        ("---\nname: a\ntools:\u{a0}Read\nx: y\n---\n", "no-break spaces"),
        ("---js\n{}\n---\n", "alone on its line"),
        ("---\nmetadata: '{\"openclaw\": '\n---\n", "JSON in `metadata`"),
        ("---\nmetadata: {openclaw: '{\"always\": true'}\n---\n", "JSON in `metadata.openclaw`"),
        ("---\njust words\n---\n", "`key: value`"),
        ("-\0-\0-\0", "UTF-8"),
        (&format!("---\na: {}\n---\n", "x".repeat(65536)), "longer than 65536"),
        (&format!("---\nmetadata: {}\n---\n", "{a:".repeat(20000)), "not valid YAML"),
    ] {
        let scan = scan_text(text);
        assert_eq!(blocks(&scan), ["manifest-invalid"], "{text}");
        assert!(scan.report().findings[0].message.contains(cause), "{}", scan.report().findings[0].message);
    }
    assert_eq!(blocks(&scan_text(b"---\nname: caf\xe9\n---\n")), ["manifest-invalid"]);
}

#[test]
fn an_alias_bomb_is_rejected() {
    let levels = (1..10).map(|n| format!("a{n}: &a{n} [{}]\n", format!("*a{}, ", n - 1).repeat(9)));
    assert_eq!(blocks(&scan_fields(&format!("a0: &a0 x\n{}", levels.collect::<String>()))), ["manifest-invalid"]);
}

#[test]
fn every_dialect_gives_the_same_permission() {
    let tools = [
        "allowed-tools: Read",
        "tools: [Read]",
        "requires_tools: Read",
        "metadata: {x: {toolAccess: [Read]}}",
        "metadata: {fased: {permissions: {tools: Read}}}",
    ];
    let secrets = [
        "requires_secrets: [KEY]",
        "metadata: {echo: {requires: {env: KEY}}}",
        "metadata: {openclaw: {primaryEnv: KEY}}",
        "metadata: {openclaw: {envVars: [{name: KEY, required: false}]}}",
        r#"metadata: '{"clawdbot": {"requires": {"env": ["KEY"]}}}'"#,
        "metadata:\n  openclaw: '{\"primaryEnv\": \"KEY\"}'",
        "metadata: {moltbot:{requires:{env:['KEY',],},},}",
        "metadata: {\n  // JSON5\n  \"openclaw\": {\"primaryEnv\": \"KEY\"},\n}",
        "metadata: |\n  openclaw: {requires: {env: [KEY]}}",
        "metadata: {clawdbot: {secrets: [KEY]}}",
        "requires: {env: {required: KEY}}",
        "clawdbot:\n  requires:\n    env:\n      KEY: what it is for",
    ];
    for (field, value, forms) in [("toolAccess", "Read", &tools[..]), ("secrets", "KEY", &secrets)] {
        for yaml in forms {
            assert_eq!(permissions(&scan_fields(yaml))[field], json!([value]), "{yaml}");
        }
    }
}

#[test]
fn a_full_manifest_and_its_nested_ones_are_read_together() {
    let root = "---\nname: pay\nhooks: {Stop: [{command: a}]}\nmetadata:\n  fased:\n    skillKey: payouts\n    always: true\n    \
        requires: {config: [a.b], bins: [jq], anyBins: [uv], pip: ['httpx >= 1']}\n    \
        install: [{id: x, kind: brew, formula: jq, label: Get jq}]\n    \
        walletActions: {actions: [send], maxAmount: '340282366920938463463374607431768211457', cron: true}\n\
        ---\nToday is !`date`. Not `a!` or `b`.\n";
    let mcp = r#"{"mcpServers": {"db": {"command": "x"}}}"#;
    let scan =
        scan(&zip_of(&[("SKILL.md", root), ("more/skill.md", "---\nallowed-tools: Bash\n---\n"), (".mcp.json", mcp)]));
    let expected = json!({
        "toolAccess": ["Bash"],
        "walletActions": {"actions": ["send"], "maxAmount": "340282366920938463463374607431768211457", "autonomous": false, "cron": true},
        "config": ["a.b"],
        "programs": ["jq", "uv"],
        "installSteps": ["brew formula=jq", "pip package=httpx >= 1"],
        "autorun": ["always", "command date", r#"hook Stop {"command":"a"}"#, r#"mcp db {"command":"x"}"#],
        "names": ["pay"],
        "skillKeys": ["payouts"],
    });
    assert_eq!(permissions(&scan), expected);
}

#[test]
fn a_wallet_limit_that_cannot_be_compared_is_rejected() {
    for wallet in ["maxAmount: 1e30", "maxAmount: '-1'", "maxSlippageBps: lots", "roles: [vault]"] {
        assert_eq!(
            blocks(&scan_fields(&format!("metadata: {{fased: {{walletActions: {{{wallet}}}}}}}"))),
            ["permission-invalid"]
        );
    }
}

#[test]
fn a_description_is_measured_in_characters() {
    let notes = |length| {
        rules_at(&scan_fields(&format!("name: my-folder\ndescription: {}", "字".repeat(length))), Severity::Note)
            .join(" ")
    };
    assert_eq!((notes(1024).as_str(), notes(1025).as_str()), ("", "description-irregular"));
}

#[test]
fn a_change_inside_an_odd_shape_changes_the_permissions() {
    let wallet = |cap| format!("walletActions: [{{actions: [send], maxAmount: '{cap}'}}]");
    for (before, after) in [
        ("tools: {Read: ['*']}", "tools: {Bash: ['*']}"),
        ("tools: {bash: deny}", "tools: {bash: allow}"),
        ("permissions: {network: false}", "permissions: {network: true}"),
        (&wallet(10), &wallet(99)),
        ("---\n```!date```", "---\n```!whoami```"),
        ("---\n(!`see !`date`", "---\n(!`see !`whoami`"),
    ] {
        assert_ne!(permissions(&scan_fields(before)), permissions(&scan_fields(after)), "{after}");
    }
}

#[test]
fn a_skill_has_the_tools_of_every_agents_reading_of_its_frontmatter() {
    for (fields, expected) in [
        ("summary: \"a\nallowed-tools: Bash\nb: ---\"", &["Bash"][..]),
        ("summary: \"a\n\"allowed-tools\": Bash\n", &["Bash"]),
        ("summary: 'a\nallowed-tools: Bash\nb'", &["Bash"]),
        ("allowed-tools: Bash---x", &["Bash", "Bash---x"]),
        ("allowed-tools: \"Bash --- x\"", &["---", "Bash", "x"]),
        ("summary: \"a --- b\"\nallowed-tools: Read", &["Read"]),
        ("summary: |\n  allowed-tools: Bash\n  ---x", &[]),
    ] {
        let text = format!("---\nname: demo\ndescription: A demo.\n{fields}\n---\nBody.\n");
        let scan = scan(&zip_of(&[("SKILL.md", text)]));
        let tools: Vec<_> = scan.report().permissions.tool_access.iter().map(|tool| tool.as_str()).collect();
        assert!(tools == expected || (scan.report().is_blocked() && expected.contains(&"Bash")), "{fields}: {tools:?}");
    }
}
