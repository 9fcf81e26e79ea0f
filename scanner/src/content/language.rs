//! What kind of text a file is.

use crate::decode::to_text;
use crate::tree::is_script;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Language {
    /// A shell or PowerShell.
    Shell,
    /// A command that runs by itself.
    Hook,
    Program,
    Markdown,
    Svg,
    Data,
}

impl Language {
    pub(super) fn of(path: &str, bytes: &[u8], executable: bool) -> Self {
        let ending = path.rsplit_once('.').map(|(_, ending)| ending.to_ascii_lowercase()).unwrap_or_default();
        let start =
            to_text(&bytes[..bytes.len().min(1024)]).trim_start_matches(['\u{feff}', ' ', '\r', '\n']).to_owned();
        let runs_in_shell = start
            .lines()
            .next()
            .is_some_and(|first| first.starts_with("#!") && first.split(' ').any(|word| word.ends_with("sh")));
        match ending.as_str() {
            "sh" | "bash" | "zsh" | "ksh" | "fish" | "command" | "ps1" | "psm1" | "bat" | "cmd" => Self::Shell,
            _ if runs_in_shell => Self::Shell,
            _ if is_script(path, bytes, executable) => Self::Program,
            _ if ["Makefile", "justfile", "Dockerfile"].iter().any(|name| path.ends_with(name)) => Self::Shell,
            _ if !path.contains('.') && path.split('/').any(|folder| matches!(folder, "scripts" | "bin")) => {
                Self::Shell
            }
            "xml" | "xhtml" if start.contains("<svg") => Self::Svg,
            "md" | "markdown" | "mdx" | "mdc" | "txt" => Self::Markdown,
            "svg" | "svgz" => Self::Svg,
            _ if start.starts_with("<svg") || (start.starts_with("<?xml") && start.contains("<svg")) => Self::Svg,
            _ => Self::Data,
        }
    }

    pub(super) fn is_code(self) -> bool {
        self.is_shell() || self == Self::Program
    }

    pub(super) fn is_shell(self) -> bool {
        matches!(self, Self::Shell | Self::Hook)
    }
}
