use super::*;

fn rule(text: &str) -> DenyRule {
    text.to_owned().try_into().unwrap()
}

#[test]
fn a_rule_refuses_whatever_could_do_what_it_names() {
    let long = format!("autorun:command {}… sha256:00", "x".repeat(500));
    for (denied, asked, is_refused) in [
        ("wallet:send", "wallet:action send", true),
        ("wallet:action send", "wallet:action send", true),
        ("wallet:send", "wallet:action quote", false),
        ("wallet:*send*", "wallet:chain *", false),
        ("wallet:chain solana", "wallet:chain *", true),
        ("wallet:chain solana", "wallet:chain base", false),
        ("wallet:any chain", "wallet:chain *", true),
        ("wallet:amount 100", "wallet:amount 1000", true),
        ("wallet:amount up to 100", "wallet:amount *", true),
        ("wallet:amount 100", "wallet:amount 99", false),
        ("wallet:autonomous", "wallet:autonomous", true),
        ("wallet:acts on a schedule*", "wallet:cron", true),
        ("secret:AWS_*", "secret:*", true),
        ("secret:every environment variable", "secret:*", true),
        ("secret:every environment variable", "secret:TOKEN", false),
        ("secret:AWS_SECRET", "secret:AWS_*", true),
        ("secret:AWS_*", "secret:CHAT_TOKEN", false),
        ("host:files.example.net", "host:*.example.net", true),
        ("host:*.example.net", "host:files.*.net", true),
        ("host:Example.net.", "host:example.net", true),
        ("host:xn--bcher-kva.example", "host:bücher.example", true),
        ("host:example.net", "host:*.example.net", false),
        ("host:*.example.com", "host:*.example.net", false),
        ("host:example.net", "tool:WebFetch(domain:example.net)", true),
        ("config:channels.slack.token", "config:channels.slack", true),
        ("config:channels", "config:channels.slack", true),
        ("config:channels.slack", "config:channels.mail", false),
        ("config:*.token", "config:channels", false),
        ("program:curl", "program:/usr/bin/curl", true),
        ("program:curl", "tool:Bash(curl -s:*)", true),
        ("program:curl", "tool:Bash(git:*)", false),
        ("tool:Bash(curl:*)", "tool:Bash(/usr/bin/curl:*)", true),
        ("tool:Bash(curl:*)", "tool:Bash(sudo:*)", true),
        ("tool:Bash(curl:*)", "tool:Bash(bash scripts/a.sh)", false),
        ("install:brew", "install:brew formula=jq", true),
        ("install:jq", "install:brew formula=jq", true),
        ("install:npm", "install:brew formula=jq", false),
        ("autorun:hook", "autorun:hook Stop {}", true),
        ("autorun:mcp", "autorun:hook Stop {}", false),
        ("autorun:*curl*", &long, true),
        ("file:~/.ssh/id_ed25519", "file:~/.ssh", true),
        ("file:~/.netrc", "file:saved logins", true),
        ("file:~/.aws", "file:~/.ssh", false),
        ("wallet:send", "wallet:bridge base", true),
        ("wallet:slippage 50 bps", "wallet:slippage 500", true),
        ("wallet:slippage 50 bps", "wallet:slippage 5", false),
        ("wallet:amount 1,000", "wallet:amount 5000", true),
        ("wallet:input m*", "wallet:chain base", false),
        ("program:curl", "tool:Bash(/usr/bin/curl*)", true),
        ("program:curl", "tool:Bash(sudo curl:*)", true),
        ("tool:Bash(curl:*)", "tool:Bash(env curl:*)", true),
        ("tool:Bash(curl:*)", "tool:Bash(sh*)", true),
        ("tool:Bash(sudo rm:*)", "tool:Bash(sudo rm -r:*)", true),
        ("tool:Bash(curl:*)", "tool:Bash(sudo git:*)", false),
        ("tool:Bash", "autorun:subagent agents/a.md with every tool", true),
        ("tool:Bash", "autorun:plugin settings in hooks/hooks.json that can't be read", true),
        ("tool:Bash", "autorun:configuration .vscode/settings.json sha256:00", false),
        ("autorun:mcp", "autorun:configuration .mcp.json sha256:00", true),
        ("process", "autorun:configuration .mcp.json sha256:00", true),
        ("file:~/.ssh", "tool:Read(~/.ssh/**)", true),
        ("file:~/.ssh", "tool:Read(docs/**)", false),
    ] {
        let Ok(id) = asked.parse::<CapabilityId>();
        assert_eq!(rule(denied).forbids(&id.into()), is_refused, "{denied} against {asked}");
        assert_eq!(rule(denied).flaw(), None, "{denied}");
    }
}

#[test]
fn a_rule_that_nothing_can_match_has_a_flaw() {
    for text in [
        "wallet:sned",
        "wallet:solana",
        "host:https://example.net",
        "host:example.net:443",
        "secret:$TOKEN",
        "file:/var/notes",
        "process:curl",
        "autorun:hooks",
        "tool:Read, Write",
    ] {
        assert!(rule(text).flaw().is_some(), "{text}");
    }
    assert!(KINDS.iter().all(|kind| rule(kind).flaw().is_none()));
}
