//! Folders to read and to write.

use std::os::unix::fs::PermissionsExt;
use std::os::unix::net::{UnixDatagram, UnixListener};

use super::*;

const LAYERS: [(&str, &str); 2] = [("overlay: true", "overlayfs"), ("overlay: false", "tmpfs")];

#[test]
#[ignore = "needs bubblewrap"]
fn granted_folders_keep_their_paths_and_regular_files_come_back() {
    for (setting, file_system) in LAYERS {
        let user = with_tool();
        configure(&user, setting, "");
        for path in ["in/a.txt", "out, put/old.txt", "out, put/kept.txt", "private.txt"] {
            user.write(path, "old\n");
        }
        user.ok("grant tool --read in");
        Run::from(user.command("grant tool --write").arg("out, put").output().unwrap()).exits(0);
        let code = r#"ls; cat $SKILL_DIR/SKILL.md; touch here in/b; cd out*; stat -fc %T .; mkdir sub
            cat ../in/a.txt > sub/new.txt; chmod +x sub/new.txt; echo more >> old.txt; cat old.txt; rm kept.txt
            mkdir _rels; id -un > _rels/.rels; umask 077; echo secret > private"#;
        let run = attempt(&user, &[], code).says("in\nout, put\n---").says(file_system).says("old\nmore\n");
        assert_eq!(run.says("kept.txt was left as it was").stderr.matches("Read-only file system").count(), 2);
        let read =
            ["sub/new.txt", "old.txt", "kept.txt", "_rels/.rels"].map(|name| user.read(&format!("out, put/{name}")));
        assert_eq!(read, ["old\n", "old\nmore\n", "old\n", "nobody\n"]);
        assert_eq!(user.path("out, put/private").metadata().unwrap().permissions().mode() & 0o777, 0o600);
        assert!(!user.read("../state/runs.jsonl").contains("kept.txt"));
        assert_eq!(user.path("out, put/sub/new.txt").metadata().unwrap().permissions().mode() & 0o111, 0);
    }
}

#[test]
#[ignore = "needs bubblewrap and git"]
fn no_write_leaves_the_grant_or_acts_later() {
    for (setting, _) in LAYERS {
        let user = with_tool();
        configure(&user, setting, "");
        for path in ["../outside/key", "docs/guide.md", "build.sh", "skills.lock", ".claude/settings.json", "hard"] {
            user.write(path, if path == "skills.lock" { r#"{"version": 1, "skills": {}}"# } else { "before" });
        }
        user.plant("vendor/other", "");
        user.git(".", "init -q");
        user.git(".", "init -q --bare bare");
        user.link("link", user.path("../outside").canonicalize().unwrap());
        user.link("CLAUDE.md", "docs/guide.md");
        user.link("app/.claude", "../shared");
        user.link("shared/settings.json", "../further.json");
        user.link("vendor/other/scripts/lib.py", "../../../lib.py");
        user.link("../.bashrc", "project/bashrc");
        user.link(".git/hooks/post-merge", "../../not-yet.sh");
        std::fs::set_permissions(user.path("build.sh"), PermissionsExt::from_mode(0o755)).unwrap();
        user.ok("grant tool --write .");
        let files = || [user.path(""), user.path("../outside")].map(|folder| snapshot(&folder));
        let before = files();

        let write = |path: &str| format!("mkdir -p \"$(dirname '{path}')\" && echo after > '{path}'");
        let paths = ".git/hooks/pre-commit .git/config sub/.git/hooks/pre-push githooks/pre-commit not-yet.sh shared/new.json further.json lib.py bashrc bare/config \
            fake/HEAD .claude/settings.json .claude/settings.local.json .mcp.json sub/.codex/config.toml opencode.json \
            AGENTS.md sub/Claude.MD CLAUDE.md docs/guide.md skills.lock skills/new/go.sh any/SKILL.md vendor/other/go.sh build.sh";
        let tricks = [
            "rm link && mkdir link && echo after > link/key",
            "rm link && echo after > link",
            "ln -s /etc/passwd new-link",
            "ln -s .git/hooks hooks && echo after > hooks/pre-commit",
            "mkfifo pipe",
            "truncate -s 1T hole",
            "rm -r docs",
        ];
        for code in paths.split(' ').map(write).chain(tricks.map(str::to_owned)) {
            attempt(&user, &[], &code).exits(0).says("was left as it was");
            assert!(files() == before, "{code}");
        }
        for code in ["cat link/key", "cat ../outside/key", "echo after > link/key", "cat ../state/config.json5"] {
            assert!(!attempt(&user, &[], code).exits(1).stdout.contains("before") && files() == before, "{code}");
        }

        std::fs::hard_link(user.path("hard"), user.path("../outside/hard")).unwrap();
        attempt(&user, &[], "echo after > hard").exits(0);
        assert_eq!([user.read("hard"), user.read("../outside/hard")], ["after\n", "before"]);
    }
}

#[test]
#[ignore = "needs bubblewrap"]
fn a_folder_that_has_become_a_link_is_no_longer_granted() {
    let user = with_tool();
    user.write("../outside/key", "hidden");
    user.ok("grant tool --write out");
    user.link("out", user.path("../outside"));
    assert!(!attempt(&user, &[], "cat out/key").exits(1).says("now goes through a link").stdout.contains("hidden"));
}

#[test]
#[ignore = "needs bubblewrap"]
fn a_failed_run_names_the_file_that_it_was_not_granted_and_a_late_one_writes_nothing() {
    let user = with_tool();
    user.write("skills/tool/go.sh", "cat \"$1\" > out/copy && sleep $2");
    user.write("in put.txt", "text");
    user.ok("grant tool --write out");
    let run = |line: &str, seconds| Run::from(user.command(line).args(["--", "in put.txt", seconds]).output().unwrap());
    run("run tool go.sh", "0").exits(1).says("registry grant tool --read '/").says("in put.txt'");
    assert!(!user.read("../state/runs.jsonl").contains("put.txt"));
    user.ok("grant tool --read .");
    user.write("out/copy", "mine");
    run("run tool go.sh --timeout 2", "60").exits(1).says("nothing that it wrote was kept");
    assert_eq!(user.read("out/copy"), "mine");
}

#[test]
#[ignore = "needs bubblewrap"]
fn a_file_that_the_user_saves_during_a_run_stays_theirs() {
    let user = with_tool();
    user.write("notes.txt", "old");
    user.write("skills/tool/go.sh", "echo script > notes.txt; echo ready; read line");
    user.ok("grant tool --write .");
    let piped = std::process::Stdio::piped;
    let mut child = user.command("run tool go.sh").stdin(piped()).stdout(piped()).stderr(piped()).spawn().unwrap();
    std::io::Read::read_exact(child.stdout.as_mut().unwrap(), &mut [0; 6]).unwrap();
    // A file's time is a little behind the clock.
    std::thread::sleep(std::time::Duration::from_millis(20));
    user.write("notes.txt", "mine");
    Run::from(child.wait_with_output().unwrap()).says("something else changed it");
    assert_eq!(user.read("notes.txt"), "mine");
}

#[test]
#[ignore = "needs bubblewrap and Python"]
fn a_socket_in_a_granted_folder_is_out_of_reach() {
    let user = with_tool();
    let (stream, datagram) =
        (UnixListener::bind(user.path("stream")).unwrap(), UnixDatagram::bind(user.path("datagram")).unwrap());
    user.write(
        "skills/tool/go.py",
        "import sys\nfrom socket import *\nsocketpair()\nprint('started')\nexec(sys.argv[1])",
    );
    user.ok("grant tool --read .");
    for code in ["socket(AF_UNIX).connect('stream')", "socketpair(type=SOCK_DGRAM)[0].sendto(b'x','datagram')"] {
        user.run(&format!("run tool go.py -- {code}")).exits(1).says("started").says("Function not implemented");
    }
    stream.set_nonblocking(true).and_then(|()| datagram.set_nonblocking(true)).unwrap();
    assert!(stream.accept().is_err() && datagram.recv(&mut [0]).is_err());
}
