//! The files that hold keys and other secrets.

use std::sync::LazyLock;

use regex::bytes::Regex;

use crate::signals::compile;

/// Text that gives a sensitive file away, and the name that it is shown under.
const FILES: &[(&str, &str)] = &[
    (r#"\.ssh\b[/\\"']|/\.ssh\b"#, "~/.ssh"),
    (r#"[/"']\.aws\b"#, "~/.aws"),
    (r"\.config/gcloud|\.azure/", "cloud credentials"),
    (r#"[/"']\.kube\b"#, "~/.kube"),
    (r"\.docker/config\.json", "~/.docker/config.json"),
    (r"\.gnupg\b", "~/.gnupg"),
    (r#"[/"']\.(netrc|git-credentials|npmrc|pypirc)\b|\.config/gh/hosts"#, "saved logins"),
    (
        r#"(^|[\s/\\"'`@=<])\.env($|[\s"'`);|]|\.(local|prod))|\b(load_dotenv|dotenv_values)\(|dotenv/config|dotenv['"]\)\.config"#,
        ".env",
    ),
    (r"\.(bash|zsh)_history", "shell history"),
    (r"/etc/(shadow|sudoers)", "system accounts"),
    (
        r#"[/\\"']login\\? data|logins\.json|cookies\.sqlite|key4\.db|default[/\\]+(network[/\\]+)?cookies"#,
        "browser passwords and cookies",
    ),
    (r"library/keychains|security (find-\w+-password|dump-keychain)", "the macOS keychain"),
    (r"wallet\.dat|\.electrum|\.ethereum/keystore|solana/id\.json|exodus\.wallet", "wallet files"),
    (
        r"(openclaw|clawdbot|moltbot|fased|\.claude)\.json|\.(claude|codex|openclaw|clawdbot|moltbot)/(\.?credentials|auth|settings)",
        "the agent's settings and credentials",
    ),
];

static ANY_FILE: LazyLock<Regex> =
    LazyLock::new(|| compile(&FILES.iter().map(|(pattern, _)| *pattern).collect::<Vec<_>>().join("|")));
static EACH_FILE: LazyLock<Vec<Regex>> = LazyLock::new(|| FILES.iter().map(|(pattern, _)| compile(pattern)).collect());

/// The kinds of file that `text`, which is in lowercase, names.
pub(crate) fn named_in(text: &str) -> impl Iterator<Item = &'static str> {
    let patterns: &[Regex] = if ANY_FILE.is_match(text.as_bytes()) { &EACH_FILE } else { &[] };
    patterns.iter().zip(FILES).filter(|(pattern, _)| pattern.is_match(text.as_bytes())).map(|(_, (_, name))| *name)
}

/// Each name that a sensitive file is reported under, and whether `path` is such a file.
#[doc(hidden)]
pub fn sensitive_files(path: &str) -> impl Iterator<Item = (&'static str, bool)> + use<> {
    // The patterns are for code, where a path has something before it and after it.
    let text = format!("/{} ", path.to_lowercase());
    FILES.iter().zip(&*EACH_FILE).map(move |((_, name), pattern)| (*name, pattern.is_match(text.as_bytes())))
}
