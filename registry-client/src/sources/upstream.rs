//! One run of an upstream: what has changed at the source since the last. The command line and the server both make it here.

use std::collections::BTreeSet;

use registry_protocol::SkillName;
use registry_protocol::api::{PublishQuery, Published, Upstream, UpstreamRun, UpstreamSettings, UpstreamSkill};
use registry_scanner::{CheckedSkill, Policy};

use super::git::Repository;
use super::{Outside, OutsideOptions, OutsideSkill, Place};
use crate::{Error, Result};

/// Takes a skill into the registry.
type Publish<'a> = &'a mut dyn FnMut(&CheckedSkill, PublishQuery) -> Result<Published>;

/// A source as a registry keeps it: the same in every folder, and with no password.
pub fn upstream_address(typed: &str) -> String {
    Repository::typed(typed).public
}

fn in_words(error: &Error) -> String {
    let blocking = error.findings.iter().filter(|finding| finding.severity == registry_protocol::Severity::Block);
    let findings = blocking.take(3).map(|finding| format!("; {} at {}", finding.rule, finding.location()));
    format!("{error}{}", String::from_iter(findings))
}

fn place_of(skill: &OutsideSkill) -> &str {
    skill.import.source.split_once('#').map_or("", |(_, place)| place)
}

struct Follower<'a> {
    upstream: &'a Upstream,
    known: &'a [UpstreamSkill],
    outside: &'a Outside,
    policy: &'a Policy,
}

impl Follower<'_> {
    fn name_of(&self, skill: &OutsideSkill) -> Result<SkillName> {
        let name = skill.name.clone().ok_or_else(|| Error::failed("it has no usable name"))?;
        Ok(self
            .upstream
            .settings
            .prefix
            .as_ref()
            .map_or(Ok(name.clone()), |prefix| format!("{prefix}-{name}").parse())?)
    }

    /// The skill that this name had here.
    fn before(&self, name: &SkillName) -> Option<&UpstreamSkill> {
        self.known.iter().find(|old| old.name.as_ref() == Some(name) && old.version.is_some())
    }

    /// Of several with one name, only the one that had it before keeps it.
    fn check_alone(&self, skill: &OutsideSkill, name: &SkillName) -> Result<()> {
        let is_twin = |other: &&OutsideSkill| other.name == skill.name && other.import.source != skill.import.source;
        match self.outside.skills().iter().find(is_twin) {
            Some(other) if self.before(name).is_none_or(|old| old.place != place_of(skill)) => {
                Err(Error::failed(format!("{} has other files under the same name", place_of(other))))
            }
            _ => Ok(()),
        }
    }

    fn bring(&self, skill: &OutsideSkill, found: &mut UpstreamSkill, publish: Publish) -> Result<()> {
        let (name, settings) = (self.name_of(skill)?, &self.upstream.settings);
        (found.name, found.title) = (Some(name.clone()), skill.naming.as_ref().map(|naming| naming.title.clone()));
        self.check_alone(skill, &name)?;
        let old = self.before(&name);
        if let Some(old) = old {
            if let Some(naming) = skill.naming.clone() {
                let own = naming.name.clone();
                naming.settle(|name| old.title.clone().filter(|_| *name == own)).map_err(Error::failed)?;
            }
            (found.version, found.content_digest) = (old.version.clone(), old.content_digest);
            if old.place != found.place {
                found.change = "moved".to_owned();
                found.remarks.push(format!("it was at {}", old.place));
            } else if old.revision.is_some()
                && old.revision == found.revision
                && !matches!(old.change.as_str(), "failed" | "deleted")
            {
                return Ok(());
            }
        }
        let accepted =
            |scan: registry_scanner::Scan| scan.accept().map_err(|report| Error::rejected(&name, report.findings));
        let mut checked = accepted(self.outside.read(skill, self.policy)?)?;
        let (digest, left_out) = (Some(checked.content_digest()), checked.left_out().to_vec());
        if old.is_some_and(|old| old.content_digest == digest) {
            return Ok(());
        }
        if settings.prefix.is_some() && checked.manifest().name.is_some() {
            let renamed = checked.renamed(&name, self.policy);
            checked = accepted(renamed.ok_or_else(|| Error::failed("the prefix can't be put before its `name`"))?)?;
        }
        let mut query = PublishQuery::default();
        (query.name, query.category, query.version) = (Some(name), skill.category.clone(), skill.version.clone());
        (query.import_source, query.import_revision) =
            (Some(skill.import.source.clone()), skill.import.revision.clone());
        query.upstream = Some(self.upstream.id);
        let published = publish(&checked, query)?;
        (found.version, found.content_digest) = (Some(published.version), digest);
        found.remarks.extend(published.warnings);
        found.remarks.extend((!left_out.is_empty()).then(|| format!("left out {}", left_out.join(", "))));
        if !published.unchanged && found.change != "moved" {
            found.change = if old.is_some() { "changed" } else { "added" }.to_owned();
        }
        Ok(())
    }
}

fn options_of(settings: &UpstreamSettings, mut options: OutsideOptions) -> Result<OutsideOptions> {
    options.kind = settings.kind.as_deref().map(str::parse).transpose()?;
    (options.git_ref, options.as_tree, options.names) =
        (settings.git_ref.clone(), settings.tree, settings.skills.clone());
    (options.allowed_hosts, options.connection.allow_http) = (settings.allow_hosts.clone(), settings.allow_http);
    Ok(options)
}

/// One failure never stops the other skills. `access` has any token and certificates for the source.
pub fn follow_upstream(upstream: &Upstream, access: OutsideOptions, policy: &Policy, publish: Publish) -> UpstreamRun {
    let (last, mut run) = (upstream.last_run.clone().unwrap_or_default(), UpstreamRun::default());
    let settings = &upstream.settings;
    let opened = options_of(settings, access).and_then(|options| Outside::list(&settings.source, &options)).and_then(
        |outside| {
            if let (Some(checkout), Some(earlier)) = (&outside.checkout, &last.commit) {
                run.rewritten = !checkout.descends_from(earlier, settings.git_ref.as_deref())?;
            }
            Ok(outside)
        },
    );
    let mut outside = match opened {
        Ok(outside) => outside,
        Err(error) => {
            (run.error, run.commit, run.skills) = (Some(error.message), last.commit, last.skills);
            for skill in run.skills.iter_mut().filter(|skill| !matches!(skill.change.as_str(), "failed" | "deleted")) {
                (skill.change, skill.remarks) = ("unchanged".to_owned(), Vec::new());
            }
            return run;
        }
    };
    outside.skills.retain(|skill| {
        settings.skills.is_empty() || skill.name.as_ref().is_some_and(|name| settings.skills.contains(name))
    });
    // A repository with no skill is listed as one that lacks its manifest.
    let is_manifest = |child: std::fs::DirEntry| child.file_name().eq_ignore_ascii_case("SKILL.md");
    outside.skills.retain(|skill| !matches!(&skill.place, Place::Folder(path) if !std::fs::read_dir(path).into_iter().flatten().flatten().any(is_manifest)));
    (run.commit, run.notes) =
        (outside.checkout.as_ref().map(|checkout| checkout.commit.clone()), outside.notes.clone());
    let absent =
        settings.skills.iter().filter(|name| outside.skills.iter().all(|skill| skill.name.as_ref() != Some(name)));
    run.notes.extend(absent.map(|name| format!("the source has no skill named `{name}`")));

    let follower = Follower { upstream, known: &last.skills, outside: &outside, policy };
    for skill in outside.skills() {
        let mut found = UpstreamSkill::default();
        (found.place, found.revision, found.change) =
            (place_of(skill).to_owned(), skill.import.revision.clone(), "unchanged".to_owned());
        if let Err(error) = follower.bring(skill, &mut found, publish) {
            found.change = "failed".to_owned();
            // Its move is then told once it has been brought.
            let old = found.name.as_ref().and_then(|name| follower.before(name)).filter(|_| found.version.is_some());
            found.place = old.map_or(found.place, |old| old.place.clone());
            found.remarks.push(in_words(&error));
        }
        run.skills.push(found);
    }
    let here: BTreeSet<_> =
        run.skills.iter().filter(|skill| skill.version.is_some()).map(|skill| skill.name.clone()).collect();
    for mut gone in last.skills.iter().filter(|old| old.version.is_some() && !here.contains(&old.name)).cloned() {
        let renamed = run.skills.iter().find(|new| new.place == gone.place).and_then(|new| new.name.as_ref());
        gone.remarks = Vec::from_iter(renamed.map(|name| format!("its place now has `{name}`")));
        gone.change = "deleted".to_owned();
        run.skills.push(gone);
    }
    run
}
