use registry_client::{ErrorKind, Remote, Result};
use registry_protocol::api::{VersionDetail, Wanted};
use registry_protocol::{
    Attribution, Grant, Handle, RegistryKey, Report, Selector, SkillName, VerifiedRelease, Version,
};
use registry_scanner::{Change, DiffLine, FileDiff, Scan};

use crate::context::Context;
use crate::output::Exit;
use crate::render;

#[derive(clap::Args)]
pub(crate) struct Args {
    name: SkillName,
    /// A version, a range or a tag
    from: Selector,
    to: Selector,
}

/// One of the two versions.
struct Side {
    version: Version,
    owner: Handle,
    attribution: Attribution,
    scan: Scan,
}

impl Side {
    fn read(remote: &Remote, wanted: &Wanted, release: Result<VerifiedRelease>) -> Result<Self> {
        let error = match release {
            Ok(release) => {
                let (version, owner) = (release.version.clone(), release.owner.clone());
                return Ok(Self {
                    version,
                    owner,
                    attribution: release.attribution.clone(),
                    scan: remote.read(&release)?,
                });
            }
            Err(error) => error,
        };
        let detail = wanted.selector.exact().and_then(|version| remote.version(&wanted.name, version).ok());
        // A release that failed its checks must not come back as an unsigned version.
        let is_unsigned =
            |detail: &VersionDetail| !detail.summary.state.is_released() && error.kind != ErrorKind::Untrusted;
        let Some(VersionDetail { name, summary, attribution, .. }) = detail.filter(is_unsigned) else {
            return Err(error);
        };
        say!("warning: {name}@{} is {}, and so not signed", summary.version, summary.state);
        let scan = remote.read_unsigned(&name, &summary.version)?;
        Ok(Self { version: summary.version, owner: remote.skill(&name)?.skill.owner, attribution, scan })
    }

    fn facts(&self) -> (&Handle, Option<&RegistryKey>, &Report) {
        (&self.owner, self.attribution.signer(), self.scan.report())
    }
}

pub(crate) fn run(Args { name, from, to }: Args, context: &Context) -> Exit {
    let remote = context.client()?.locate(&name)?;
    let wanted = [from, to].map(|selector| Wanted { name: name.clone(), selector });
    let releases = remote.resolve(&wanted)?;
    let read = |index: usize| Side::read(&remote, &wanted[index], releases[index].clone());
    let (old, new) = (read(0)?, read(1)?);
    let escalations = Grant::gains_between(&name, old.facts(), new.facts());
    let files = registry_scanner::diff(old.scan.tree(), new.scan.tree());
    let shown = serde_json::json!({ "name": name, "from": old.version, "to": new.version, "escalations": escalations, "files": files });
    context.show(&shown, |_| {
        out!(
            "{name} {} -> {} gains{}",
            old.version,
            new.version,
            if escalations.is_empty() { " nothing" } else { ":" }
        );
        for line in render::gains(&escalations) {
            out!("{line}");
        }
        for file in &files {
            print(file);
        }
    })
}

pub(super) fn print(file: &FileDiff) {
    let side = |prefix: &str, absent: Change| {
        if file.change == absent { "/dev/null".to_owned() } else { format!("{prefix}/{}", file.path) }
    };
    out!("");
    out!("--- {}", side("a", Change::Added));
    out!("+++ {}", side("b", Change::Removed));
    if let Some(executable) = file.executable {
        out!("{} executable", if executable { "Now" } else { "No longer" });
    }
    if file.binary {
        out!("Binary files differ");
    }
    for hunk in &file.hunks {
        let range = |side: fn(&DiffLine) -> Option<usize>| {
            format!("{},{}", hunk.iter().find_map(side).unwrap_or(0), hunk.iter().filter_map(side).count())
        };
        out!("@@ -{} +{} @@", range(|line| line.old), range(|line| line.new));
        for line in hunk {
            out!("{}{}", line.sign, line.text);
        }
    }
}
