//! The backends that can't be run here, with stand-ins for their programs.

use super::*;

/// A `PATH` that starts with a stand-in.
fn with_stand_in(user: &User, backend: &str, program: &str, script: &str) -> String {
    user.configure(&format!("{{ skills: {{ run: {{ sandbox: '{backend}' }} }} }}"));
    format!("{}:/usr/bin:/bin", user.fake_program(program, script).display())
}

#[test]
#[ignore = "needs bash"]
fn a_backend_that_confines_nothing_fails_its_probe_and_runs_no_script() {
    let pass_on = "[ $1 != image ] || exit 0; while [ \"$1\" != sh ]; do shift; done";
    for (backend, program, script, cause) in [
        ("seatbelt", "sandbox-exec", format!("{pass_on}; exec \"$@\""), "could read a file outside"),
        ("seatbelt", "sandbox-exec", format!("{pass_on}; \"$@\" | grep -v hidden"), "could write a file"),
        (
            "seatbelt",
            "sandbox-exec",
            format!("{pass_on}; exec sh -c \"$3\" probe /dev/null /dev/null $7"),
            "could connect",
        ),
        ("seatbelt", "sandbox-exec", "exit 0".to_owned(), "did not run"),
        (
            "docker",
            "docker",
            format!("{pass_on}; exec sh -c \"$3\" probe \"$5\" /dev/null $7"),
            "could read a file outside",
        ),
    ] {
        let user = with_tool();
        let path = with_stand_in(&user, backend, program, &script);
        for _ in 0..2 {
            attempt(&user, &[("PATH", &path)], &format!("touch {}", user.path("ran").display())).exits(1).says(cause);
        }
        assert!(!user.path("ran").exists());
    }
}

#[test]
fn docker_gets_a_closed_container_and_only_the_grants_that_it_can_enforce() {
    let user = with_tool();
    user.write("skills/tool/go.py", "");
    let log = user.path("docker.log").display().to_string();
    let script = format!(
        "case \"$*\" in *probe*) exec echo shown-text;; esac; echo \"$* $KEY\" >> {log}; [ $1 != run ] || exec sleep 60"
    );
    let path = with_stand_in(&user, "docker", "docker", &script);
    user.ok("grant tool --secret-plain KEY");
    let variables = [("PATH", path.as_str()), ("KEY", "value")];
    user.run_with(&variables, "run tool go.py --timeout 2 -- --privileged").exits(1).says("longer than");
    let log = user.read("docker.log");
    let name = log.split_whitespace().nth_back(1).unwrap();
    let expected = format!(
        "image inspect -- python:3-slim value\n\
         run --rm --interactive --init --pull=never --name {name} --network=none --read-only --cap-drop=ALL \
         --security-opt=no-new-privileges --pids-limit=512 --memory=2147483648 --tmpfs=/tmp:size=1073741824 \
         --workdir=/skill --user=65534:65534 --mount=type=bind,\"source={}\",target=/skill,readonly --env=HOME=/tmp \
         --env=KEY --entrypoint= -- python:3-slim python3 ./go.py --privileged value\n\
         rm --force {name} value\n",
        user.path("skills/tool").canonicalize().unwrap().display()
    );
    assert_eq!(log, expected);

    user.ok("grant tool --host a.test");
    user.run_with(&variables, "run tool go.py").exits(1).says("can't enforce --host a.test");
}
