//! Lays skills out as a repository: a plugin for Codex and Claude Code, and an extension for Gemini CLI.

use registry_protocol::SkillName;
use serde_json::json;

use super::objects::{Commit, Draft};
use crate::adapters::marketplace;
use crate::adapters::offer::Offer;
use crate::error::{Error, Result};
use crate::ops::access::Viewer;
use crate::ops::catalog::installable;
use crate::registry::Registry;

const MOST_MEBIBYTES: u64 = 64;

/// It has no history, since an older commit could hold a version that has been revoked.
pub(super) async fn build(
    registry: &Registry,
    viewer: &Viewer,
    (name, offer): (&SkillName, Offer),
    with_pack: bool,
) -> Result<Commit> {
    let mut size = 0;
    for (_, row) in offer.skills() {
        size += installable::files(registry, row).await?.iter().map(|entry| entry.size).sum::<u64>();
    }
    if size > MOST_MEBIBYTES << 20 {
        return Err(Error::invalid(format!("`{name}` has more than the {MOST_MEBIBYTES} MiB that git is given"))
            .hint("install it with `registry install`, or take its skills one by one"));
    }
    let _room = registry.capacity.repositories.reserve(size).await?;

    let (mut draft, mut message, mut published) = (Draft::new(with_pack), format!("{name}\n\n"), 0);
    for (_, row) in offer.skills() {
        let (archive, skill) = (offer.archive(registry, viewer, &row.skill).await?, row.skill.0.clone());
        // Below `skills/NAME`, nothing in a skill lands where a plugin's hooks or servers are declared.
        let add = move |tree: registry_scanner::SkillTree| {
            for (path, file) in tree.iter() {
                draft.add(&format!("skills/{skill}/{path}"), &file.bytes, file.executable)?;
            }
            Ok::<_, std::io::Error>(draft)
        };
        draft = archive.read(|_| true, add).await?.map_err(Error::internal)?;
        if with_pack {
            archive.count_download();
        }
        message += &format!("{} {} {}\n", *row.skill, *row.version, *row.content_digest);
        published = published.max(row.published_at.unwrap_or_default());
    }

    // Clients keep a plugin until its version changes.
    let version = format!("0.0.0-c{:.12}", registry_protocol::Hash::of(&message));
    let plugin = json!({ "name": name, "version": version });
    let marketplace = json!({
        "name": marketplace::name_for(name),
        "owner": { "name": "Skill registry" },
        "plugins": [{ "name": name, "source": "./" }],
    });
    let finish = move || {
        for (path, manifest) in [
            (".claude-plugin/marketplace.json", &marketplace),
            (".claude-plugin/plugin.json", &plugin),
            ("gemini-extension.json", &plugin),
        ] {
            draft.add(path, format!("{manifest:#}\n").as_bytes(), false)?;
        }
        draft.commit(&message, published / 1000)
    };
    registry.compute(finish).await?.map_err(Error::internal)
}
