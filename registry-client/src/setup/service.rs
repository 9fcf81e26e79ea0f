//! Has the system run `sync --watch` for a user: as a systemd unit, a launchd agent or a scheduled task.

use std::process::{Command, Stdio};

use super::{Scope, SetupPlan};
use crate::{Error, Result};

const UNIT: &str = "skill-registry-sync.service";
const LABEL: &str = "skill-registry.sync";
/// A service has none of the shell's variables. These say where files are, and how to reach a registry.
const PASSED_ON: &[&str] = &[
    "XDG_CONFIG_HOME",
    "XDG_DATA_HOME",
    "XDG_CACHE_HOME",
    "CLAUDE_CONFIG_DIR",
    "CLAUDE_CODE_PLUGIN_CACHE_DIR",
    "CODEX_HOME",
    "GEMINI_CLI_HOME",
    "OPENCODE_CONFIG_DIR",
    "REGISTRY_CLIENT_POLICY",
    "HTTPS_PROXY",
    "https_proxy",
    "NO_PROXY",
    "no_proxy",
    "SSL_CERT_FILE",
];

pub(super) fn run(words: &[String]) -> Result<()> {
    let Some((program, arguments)) = words.split_first() else { return Ok(()) };
    let cause = match Command::new(program).args(arguments).stdin(Stdio::null()).output() {
        Ok(output) if output.status.success() => return Ok(()),
        Ok(output) => String::from_utf8_lossy(&output.stderr).lines().next().unwrap_or_default().to_owned(),
        Err(error) => error.to_string(),
    };
    Err(Error::failed(format!("`{}` failed: {cause}", words.join(" "))))
}

fn words(line: &[&str]) -> Vec<String> {
    line.iter().map(|word| (*word).to_owned()).collect()
}

type Variables = Vec<(&'static str, String)>;

fn systemd_unit(command: &[String], variables: &Variables) -> String {
    let quoted = |text: &str| {
        format!("\"{}\"", text.replace('\\', "\\\\").replace('"', "\\\"").replace('\n', "\\n").replace('%', "%%"))
    };
    // systemd expands variables in the arguments, but not in the program's path.
    let arguments = command.iter().skip(1).map(|word| quoted(&word.replace('$', "$$")));
    let command: Vec<_> = command.iter().take(1).map(|program| quoted(program)).chain(arguments).collect();
    let variables =
        variables.iter().map(|(name, value)| format!("Environment={}\n", quoted(&format!("{name}={value}"))));
    format!(
        "[Unit]\nDescription=Keeps agents' skills current, and takes revoked ones out\n\n\
         [Service]\nExecStart={}\n{}Restart=always\nRestartSec=10\n\n[Install]\nWantedBy=default.target\n",
        command.join(" "),
        String::from_iter(variables)
    )
}

fn xml(text: &str) -> String {
    text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;")
}

fn launchd_agent(command: &[String], variables: &Variables) -> String {
    let command = String::from_iter(command.iter().map(|word| format!("<string>{}</string>", xml(word))));
    let variables = variables.iter().map(|(name, value)| format!("<key>{name}</key><string>{}</string>", xml(value)));
    format!(
        "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<plist version=\"1.0\"><dict>\n\
         <key>Label</key><string>{LABEL}</string>\n<key>ProgramArguments</key><array>{command}</array>\n\
         <key>EnvironmentVariables</key><dict>{}</dict>\n<key>RunAtLoad</key><true/>\n<key>KeepAlive</key><true/>\n</dict></plist>\n",
        String::from_iter(variables)
    )
}

/// With no user, it starts for each one who signs in.
fn scheduled_task(command: &[String], user: Option<&str>) -> String {
    let arguments: Vec<_> = command.iter().map(|word| format!("\"{}\"", xml(word))).collect();
    let (trigger, principal) = match user.map(xml) {
        Some(user) => (
            format!("<UserId>{user}</UserId>"),
            format!("<UserId>{user}</UserId><LogonType>InteractiveToken</LogonType>"),
        ),
        None => (String::new(), "<GroupId>S-1-5-32-545</GroupId>".to_owned()),
    };
    format!(
        "<Task version=\"1.2\" xmlns=\"http://schemas.microsoft.com/windows/2004/02/mit/task\">\n\
         <Triggers><LogonTrigger>{trigger}</LogonTrigger></Triggers>\n<Principals><Principal>{principal}</Principal></Principals>\n\
         <Settings><ExecutionTimeLimit>PT0S</ExecutionTimeLimit><DisallowStartIfOnBatteries>false</DisallowStartIfOnBatteries>\
         <StopIfGoingOnBatteries>false</StopIfGoingOnBatteries><MultipleInstancesPolicy>Parallel</MultipleInstancesPolicy>\
         <RestartOnFailure><Interval>PT1M</Interval><Count>999</Count></RestartOnFailure></Settings>\n\
         <Actions><Exec><Command>conhost.exe</Command><Arguments>--headless {}</Arguments></Exec></Actions>\n</Task>\n",
        arguments.join(" ")
    )
}

pub(super) fn plan(plan: &mut SetupPlan, scope: &Scope, is_wanted: bool) -> Result<()> {
    let (command, is_for_all) = (scope.command(&["sync", "--watch"]), scope.root.is_some());
    let passed_on = PASSED_ON.iter().filter_map(|name| Some((*name, std::env::var(name).ok()?)));
    let variables: Variables = if is_for_all { Vec::new() } else { passed_on.collect() };
    let what = "the service that runs `registry sync --watch`";
    let (path, text, start, stop) = match std::env::consts::OS {
        "macos" => {
            let folder = if is_for_all { scope.system("/Library") } else { scope.home.join("Library") };
            let path = folder.join(format!("LaunchAgents/{LABEL}.plist"));
            let [load, unload] =
                ["load", "unload"].map(|verb| words(&["launchctl", verb, "-w", &path.to_string_lossy()]));
            (path, launchd_agent(&command, &variables), vec![load], vec![unload])
        }
        "windows" => {
            let folder = if is_for_all {
                scope.system(super::machine_folder())
            } else {
                scope.home.join(r"AppData\Local\skill-registry")
            };
            let (path, user) = (folder.join("sync-task.xml"), whoami::username().ok().filter(|_| !is_for_all));
            let task = |verb: &str, more: &[&str]| words(&[&["schtasks", verb, "/TN", LABEL], more].concat());
            let start = vec![task("/Create", &["/F", "/XML", &path.to_string_lossy()]), task("/Run", &[])];
            (path, scheduled_task(&command, user.as_deref()), start, vec![task("/End", &[]), task("/Delete", &["/F"])])
        }
        _ => {
            let own = std::env::var_os("XDG_CONFIG_HOME")
                .filter(|it| !it.is_empty())
                .map_or_else(|| scope.home.join(".config"), Into::into);
            let folder = if is_for_all { scope.system("/etc") } else { own }.join("systemd/user");
            if is_for_all {
                let wants = is_wanted.then(|| format!("[Unit]\nWants={UNIT}\n"));
                plan.put(folder.join("default.target.d/skill-registry.conf"), wants, "it starts when a user signs in")?;
            }
            let systemctl = |more: &[&str]| words(&[&["systemctl", "--user"], more].concat());
            let start =
                vec![systemctl(&["daemon-reload"]), systemctl(&["enable", UNIT]), systemctl(&["restart", UNIT])];
            (folder.join(UNIT), systemd_unit(&command, &variables), start, vec![systemctl(&["disable", "--now", UNIT])])
        }
    };
    let was_there = path.exists();
    plan.put(path, is_wanted.then_some(text), what)?;
    // An administrator's service starts with each user's next session. Only a task must be registered first.
    let is_registered_here =
        !is_for_all || (cfg!(windows) && scope.root.as_ref().is_some_and(|root| root.parent().is_none()));
    if is_registered_here {
        if was_there && (!is_wanted || !cfg!(target_os = "linux")) {
            plan.before = stop;
        }
        if is_wanted {
            plan.after = start;
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_path_stays_one_word_in_every_service_file() {
        let command = words(&["/a b/100%/<&>/registry", "sync", "--home", "/$x\"y"]);
        let unit = systemd_unit(&command, &vec![("CODEX_HOME", "/a\nb".to_owned())]);
        assert!(unit.contains("ExecStart=\"/a b/100%%/<&>/registry\" \"sync\" \"--home\" \"/$$x\\\"y\"\n"), "{unit}");
        assert!(unit.contains("Environment=\"CODEX_HOME=/a\\nb\"\n"), "{unit}");
        assert!(launchd_agent(&command, &Vec::new()).contains("<string>/a b/100%/&lt;&amp;&gt;/registry</string>"));
        assert!(scheduled_task(&command, None).contains("\"/a b/100%/&lt;&amp;&gt;/registry\" \"sync\""));
    }
}
