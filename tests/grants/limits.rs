//! Limits, system calls, and the end of a run.

use std::io::Read;
use std::process::Stdio;

use super::*;

#[test]
#[ignore = "needs bubblewrap"]
fn a_script_past_a_limit_is_ended_and_told_which() {
    let user = with_tool();
    configure(&user, "memoryMiB: 64, processes: 20, scratchMiB: 8", "");
    for grant in ["", "--write out"] {
        if !grant.is_empty() {
            user.ok(&format!("grant tool {grant}"));
        }
        attempt(&user, &[], "head -c 4M /dev/zero > /tmp/a; for n in 1 2 3; do sleep 0.2 & done; wait").exits(0);
        for (code, key) in [
            ("head -c 300M /dev/zero | tail | sleep 50", "memoryMiB"),
            ("for n in $(seq 30); do sleep 50 & done; wait", "processes"),
            ("head -c 6M /dev/zero | tee /tmp/a > /dev/shm/b; sleep 50", "scratchMiB"),
        ] {
            attempt(&user, &[], code).exits(1).says(&format!("raise `skills.run.{key}`"));
        }
    }
    attempt(&user, &[], "head -c 20M /dev/zero > out/large").exits(1).says("8 MiB of scratch space");
    assert!(!user.path("out/large").exists());
}

#[test]
#[ignore = "needs bubblewrap, script and unshare"]
fn a_script_has_no_capability_no_terminal_and_a_seccomp_filter_with_or_without_a_grant() {
    let user = with_tool();
    let code =
        "grep -E 'Cap(Prm|Eff|Amb)|Seccomp:' /proc/self/status; unshare -U true; echo x > /dev/tty; ls -l /proc/$$/fd/
        grep -q 'Seccomp:.2' /proc/1/status || echo OPEN";
    user.write("skills/tool/go.sh", code);
    for grant in ["", "--write out"] {
        if !grant.is_empty() {
            user.ok(&format!("grant tool {grant}"));
        }
        let run = user
            .at_terminal("run tool go.sh 7</dev/tty 8<..", "")
            .says("Seccomp:\t2")
            .says("unshare failed: Function not implemented");
        let output = run.says("/dev/tty: No such device").stdout;
        assert_eq!(output.matches("0000000000000000").count(), 3, "{output}");
        // Its three pipes, and the shell's own hold on the script.
        let output = output.replace(" -> /dev/null", "");
        assert!(
            output.matches(" -> ").count() == 4 && output.matches("pipe:").count() == 3 && !output.contains("OPEN"),
            "{output}"
        );
    }
}

#[test]
#[ignore = "needs bubblewrap and setsid"]
fn a_script_ends_when_registry_is_interrupted_or_killed() {
    let user = with_tool();
    user.write("skills/tool/go.sh", crate::runtime::running::scatter("301.3"));
    for step in ["discover", "grant tool --host a.test", "own skills/tool --yes"] {
        user.ok(step);
        for name in ["INT", "KILL"] {
            // A shell's background job ignores INT, and so would all that it starts.
            let mut command = user.program("env");
            command.arg("--default-signal=INT").arg(&user.client).args(["run", "tool", "go.sh"]);
            let mut registry = Running(command.stdout(Stdio::piped()).spawn().unwrap());
            registry.0.stdout.as_mut().unwrap().read_exact(&mut [0; 7]).unwrap();
            signal(name, [registry.0.id()]);
            crate::runtime::running::assert_none_left("301.3");
        }
    }
    let runs = user.ok("runs --json").json();
    assert!(runs.as_array().unwrap().len() == 6 && runs[5]["code"].is_null());
}
