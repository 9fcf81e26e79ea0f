//! `registry browse`, in a pseudo-terminal.

use super::*;

/// A tmux server of its own, with one window of 100 by 24.
struct Terminal<'a>(&'a User);

impl<'a> Terminal<'a> {
    /// What the command prints is in `chosen`, and then its exit code.
    fn start(user: &'a User, flags: &str) -> Self {
        let (terminal, line) = (Self(user), format!("\"$PROGRAM\" browse {flags} >out; echo $? >>out; mv out chosen"));
        terminal.tmux(&["new-session", "-d", "-x", "100", "-y", "24", "sh", "-c", &line]);
        terminal
    }

    fn tmux(&self, words: &[&str]) -> String {
        let mut tmux = self.0.program("tmux");
        tmux.env("PROGRAM", &self.0.client).args(["-u", "-f", "/dev/null", "-S"]).arg(self.0.path("../tmux"));
        Run::from(tmux.args(words).output().unwrap()).stdout
    }

    fn press(&self, keys: &[&str]) {
        self.tmux(&[&["send-keys"], keys].concat());
    }

    #[track_caller]
    fn shows(&self, text: &str) -> String {
        let screen = || self.tmux(&["capture-pane", "-p"]);
        for _ in 0..600 {
            if let Some(screen) = Some(screen()).filter(|screen| screen.contains(text)) {
                return screen;
            }
            std::thread::sleep(std::time::Duration::from_millis(50));
        }
        panic!("no {text:?} in:\n{}", screen());
    }

    fn printed(self) -> String {
        let printed = eventually(|| std::fs::read_to_string(self.0.path("chosen")).ok());
        std::fs::remove_file(self.0.path("chosen")).unwrap();
        printed
    }
}

impl Drop for Terminal<'_> {
    fn drop(&mut self) {
        self.tmux(&["kill-server"]);
    }
}

#[test]
fn without_a_terminal_it_names_the_commands_to_use() {
    User::new().run("browse").exits(1).says("registry search");
}

#[test]
#[ignore = "needs tmux"]
fn it_searches_previews_installs_through_the_gate_toggles_and_prints_the_choice() {
    let server = Server::start();
    fill(&server).publish("deploy", "1.0.0", "allowed-tools: Bash(kubectl:*)");
    let user = server.reader();
    write(&user, "skills", "notes", r#""Keeps \e[2Jnotes.""#);

    let terminal = Terminal::start(&user, "");
    terminal.shows("unmanaged · ready");
    terminal.shows("Keeps \\u{1b}[2Jnotes.");
    terminal.press(&["Tab"]);
    terminal.shows("5 skills");
    terminal.press(&["how do I sumarize this"]);
    assert!(terminal.shows("1 skill ").contains("related"));
    terminal.press(&["C-u", "depl"]);
    terminal.shows("Bash(kubectl:*)");

    terminal.press(&["C-g"]);
    terminal.shows("Allow this? [y/N]");
    terminal.press(&["n", "Enter"]);
    terminal.shows("needs approval");
    terminal.shows("> deploy");
    assert!(!user.path("skills/deploy").exists());
    terminal.press(&["C-g"]);
    terminal.shows("Installing deploy");
    terminal.press(&["y", "Enter"]);
    terminal.shows("deploy 1.0.0 is installed.");
    assert_eq!(user.installed("deploy"), "1.0.0");

    terminal.press(&["Tab", "C-t"]);
    terminal.shows("verified · disabled");
    user.run("view deploy").exits(1).says("disabled");
    terminal.press(&["C-t"]);
    terminal.shows("verified · ready");
    terminal.press(&["C-u", "Down", "Enter"]);
    assert_eq!(terminal.printed(), "notes\n0\n");

    let terminal = Terminal::start(&user, "notes");
    terminal.shows("1 skill ");
    terminal.press(&["Escape"]);
    assert_eq!(terminal.printed(), "1\n");
}
