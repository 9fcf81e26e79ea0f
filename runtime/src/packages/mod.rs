//! The packages that a skill lists, and the environments that are built from those that it is granted.

mod build;
mod index;
mod listed;
mod mentioned;

use std::path::Path;

pub(crate) use self::build::Builder;
pub(crate) use self::index::Indexes;
pub(crate) use self::listed::{Contents, Requirement};
pub(crate) use self::mentioned::{mentioned, package_of_module};
use crate::grant::{Ecosystem, Package};

/// Whether a script would find the package with no grant: beside `python`, or in the skill's own folder.
pub(crate) fn is_present(package: &Package, python: Option<&Path>, skill: &Path) -> bool {
    if package.ecosystem == Ecosystem::Npm {
        return skill.join("node_modules").join(&package.name).is_dir();
    }
    let Some(prefix) = python.and_then(|python| python.ancestors().nth(2)) else { return false };
    // Debian's Python also looks in /usr/local, and /bin is /usr/bin there.
    let prefix = if prefix.parent().is_none() { Path::new("/usr") } else { prefix };
    let children = |folder: &Path| std::fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path());
    let versions = children(&prefix.join("lib")).chain(children(&prefix.join("local/lib")));
    let versions =
        versions.filter(|path| path.file_name().is_some_and(|name| name.to_string_lossy().starts_with("python")));
    let sites = versions.flat_map(|version| [version.join("site-packages"), version.join("dist-packages")]);
    sites
        .flat_map(|site| children(&site))
        .any(|path| installed_name(&path).is_some_and(|found| found.name == package.name))
}

/// The package that a folder such as `PyYAML-6.0.dist-info` records.
fn installed_name(path: &Path) -> Option<Package> {
    if !matches!(path.extension()?.to_str()?, "dist-info" | "egg-info") {
        return None;
    }
    Package::new(Ecosystem::Pip, path.file_stem()?.to_str()?.split('-').next()?)
}
