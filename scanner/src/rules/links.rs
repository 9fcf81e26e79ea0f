//! What makes a link one to something to install, and what vouches for one, from `rules/links.toml`.

use std::collections::{BTreeSet, HashMap};
use std::sync::LazyLock;

use regex::bytes::Regex;
use serde::Deserialize;

use crate::signals::compile;
use crate::targets::hosts;

const SOURCE: &str = include_str!("../../rules/links.toml");

#[derive(Deserialize)]
struct Table {
    wording: HashMap<String, Vec<String>>,
    sites: Sites,
}

#[derive(Deserialize)]
struct Sites {
    shared: Vec<String>,
    open: Vec<String>,
    known: Vec<String>,
}

macro_rules! wording {
    ($($name:ident)+) => {
        /// The file says what each means.
        pub(crate) struct Wording {
            $(pub(crate) $name: LazyLock<Regex>),+
        }

        pub(crate) static WORDING: Wording = Wording {
            $($name: LazyLock::new(|| compile(&TABLE.wording[stringify!($name)].join("|")))),+
        };
    };
}

wording!(insists needs denies urges downloads opens programs common common_demand label points package any installs others reading heading);

static TABLE: LazyLock<Table> = LazyLock::new(|| toml::from_str(SOURCE).expect("the built-in links are valid"));

/// The parts of a URL's path, in lowercase.
fn path(url: &str) -> Vec<String> {
    url.split('?').next().unwrap_or_default().split('/').skip(3).map(str::to_ascii_lowercase).collect()
}

/// Whether a URL is that of an installer.
pub(crate) fn is_program(url: &str) -> bool {
    let endings = [".exe", ".msi", ".dmg", ".pkg", ".appimage", ".deb", ".rpm", ".apk", ".scr", ".bat"];
    path(url).last().is_some_and(|name| endings.iter().any(|ending| name.ends_with(ending)))
}

/// Whether a URL is a page of a source repository, and no file to download from it.
pub(crate) fn is_forge_page(url: &str) -> bool {
    let is_download = is_program(url) || path(url).iter().any(|part| matches!(part.as_str(), "download" | "raw"));
    hosts::of_url(url).is_some_and(|host| TABLE.sites.shared.contains(&host) && !host.starts_with("raw."))
        && !is_download
}

/// Whether a URL is a page of a manual, on a domain of its maker's own or on Read the Docs.
pub(crate) fn is_manual(url: &str) -> bool {
    let host = hosts::of_url(url).unwrap_or_default();
    let has_folder = path(url)
        .iter()
        .any(|part| matches!(part.as_str(), "doc" | "docs" | "documentation" | "guide" | "guides" | "tutorials"));
    !is_program(url)
        && (host.ends_with(".readthedocs.io") || (has_folder || host.starts_with("docs.")) && !is_free_hosting(url))
}

/// Whether anyone can have a site at a link's domain, without so much as registering a name.
pub(crate) fn is_free_hosting(url: &str) -> bool {
    let is_private =
        |host: &str| crate::suffixes::of(host).is_some_and(|suffix| suffix.typ() == Some(psl::Type::Private));
    hosts::of_url(url).is_some_and(|host| is_private(&host) || TABLE.sites.open.contains(&host))
}

/// Whose a link is: its host, with its owner on a host that many share. None where anyone can put a file at that host.
fn maker_of(url: &str) -> Option<String> {
    let host = hosts::of_url(url).filter(|host| !TABLE.sites.open.contains(host) && !host.contains('*'))?;
    // A browser would resolve these to another owner's path.
    if url.contains("..") || url.contains(['%', '\\']) && TABLE.sites.shared.contains(&host) {
        return None;
    }
    if TABLE.sites.shared.contains(&host) {
        return Some(format!("{host}/{}", path(url).first().filter(|owner| !owner.is_empty())?));
    }
    // Such as a storage service, under which each customer has a path.
    crate::suffixes::domain(&host).is_some().then_some(host)
}

/// What must be known from other skills for a link to be vouched for: its maker, or for an installer, the very file.
#[doc(hidden)]
pub fn site_of(url: &str) -> Option<String> {
    maker_of(url).map(|site| if is_program(url) { url.to_owned() } else { site })
}

/// Whether a package index, a well-known maker or one of the skill's declared install steps stands behind a link.
pub(crate) fn is_vouched(url: &str, install_steps: &BTreeSet<String>) -> bool {
    let Some(site) = maker_of(url) else { return false };
    let is_under =
        |domain: &String| site.strip_suffix(domain).is_some_and(|rest| rest.is_empty() || rest.ends_with('.'));
    let names: Vec<_> = site.split(['.', '/']).map(str::to_owned).chain(path(url).into_iter().take(2)).collect();
    let declares = |(key, value): (&str, &str)| match key {
        "url" => value == url,
        _ => {
            let package = value.trim_start_matches('@').split('@').next().and_then(|name| name.rsplit('/').next());
            let is_package =
                matches!(key, "formula" | "cask" | "package" | "module" | "crate") && !is_free_hosting(url);
            is_package && package.is_some_and(|package| package.len() > 1 && names.contains(&package.to_lowercase()))
        }
    };
    let mut fields = install_steps.iter().flat_map(|step| step.split(' ')).filter_map(|field| field.split_once('='));
    TABLE.sites.known.iter().any(is_under) || fields.any(declares)
}

#[cfg(test)]
mod tests {
    use registry_protocol::{CapabilityId, Severity};

    use crate::{Policy, Scan};

    #[test]
    fn each_example_is_held_or_shown_or_left_alone() {
        let table: toml::Table = toml::from_str(super::SOURCE).unwrap();
        let mut wrong = Vec::new();
        for (expected, examples) in table["examples"].as_table().unwrap() {
            for text in examples.as_array().unwrap().iter().map(|text| text.as_str().unwrap()) {
                let scan = Scan::files([("SKILL.md".to_owned(), text.into())], &Policy::default());
                let has_link = scan.report().capabilities.iter().any(|id| matches!(id, CapabilityId::Link(_)));
                let got = match (has_link, scan.report().worst() == Some(Severity::High)) {
                    (true, true) => "held",
                    (true, false) => "shown",
                    (false, _) => "none",
                };
                wrong.extend((got != expected).then(|| format!("{got}, not {expected}: {text}")));
            }
        }
        assert!(wrong.is_empty(), "{wrong:#?}");
    }
}
