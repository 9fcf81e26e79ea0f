//! MCP's skills extension (SEP-2640): each eligible skill, with its files as resources.

use base64::prelude::{BASE64_STANDARD, Engine};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use registry_protocol::Hash;
use registry_runtime::{Error, ErrorKind, Result, Runtime, Skill};
use registry_scanner::Declared;
use rmcp::model::{self, Resource, ResourceContents, SKILL_MD, SkillFrontmatter, SkillResource, SkillResources};

/// The extension asks no client to load more.
const MOST_FILES: usize = 512;
const MOST_BYTES: usize = 16 << 20;
const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~').remove(b'/');

struct Served<'a> {
    skill: &'a Skill,
    frontmatter: SkillFrontmatter,
    /// The address of its folder, which ends with the name in its frontmatter.
    folder: String,
}

fn frontmatter_of(skill: &Skill) -> Option<SkillFrontmatter> {
    serde_json::from_value(Declared::frontmatter(&skill.read(SKILL_MD).ok()?)?.into()).ok()
}

/// The skills that the extension can describe, and then the others. A skill keeps its address while others come and go,
/// unless one of those has its name.
fn served(runtime: &Runtime) -> (Vec<Served<'_>>, Vec<&Skill>) {
    let (mut served, mut others) = (Vec::new(), Vec::new());
    for skill in runtime.skills().iter().filter(|skill| skill.eligible) {
        let Some(frontmatter) = frontmatter_of(skill) else {
            others.push(skill);
            continue;
        };
        let title = utf8_percent_encode(&frontmatter.name, ESCAPED);
        let folder = if frontmatter.name == skill.name && runtime.find(&skill.name).is_ok() {
            format!("skill://{title}/")
        } else {
            // No skill's name has a `_`.
            format!("skill://_{:.12}/{title}/", Hash::of(skill.path.as_os_str().as_encoded_bytes()))
        };
        served.push(Served { skill, frontmatter, folder });
    }
    (served, others)
}

impl Served<'_> {
    fn address(&self, file: &str) -> String {
        format!("{}{}", self.folder, utf8_percent_encode(file, ESCAPED))
    }

    fn describe(&self) -> Result<model::Skill> {
        let (files, mut size, mut resources) = (self.skill.files(MOST_FILES + 1), 0, Vec::new());
        for file in &files {
            let bytes = self.skill.read(file)?;
            size += bytes.len();
            if files.len() > MOST_FILES || size > MOST_BYTES {
                return Err(Error::failed(format!("it has over {MOST_FILES} files, or over {} MiB", MOST_BYTES >> 20)));
            }
            resources.push(SkillResource::new(
                self.address(file),
                format!("sha256:{}", Hash::of(&bytes)),
                bytes.len() as u64,
            ));
        }
        let skill =
            model::Skill::new(self.address(SKILL_MD), self.frontmatter.clone(), SkillResources::Files(resources));
        skill.validate().map_err(Error::failed)?;
        Ok(skill)
    }
}

fn unknown(address: &str) -> Error {
    Error::new(ErrorKind::NotFound, format!("no skill that can be used here has {address}"))
}

pub(super) fn list(runtime: &Runtime) -> Vec<model::Skill> {
    let leave_out = |skill: &Skill, cause: &str| say!("warning: skills/list leaves out `{}`: {cause}", skill.name);
    let (served, others) = served(runtime);
    for skill in others {
        leave_out(skill, "it needs a SKILL.md that starts with valid YAML, with a `name` and a `description`");
    }
    let described = |it: &Served| it.describe().inspect_err(|error| leave_out(it.skill, &error.message)).ok();
    served.iter().filter_map(described).collect()
}

pub(super) fn get(runtime: &Runtime, address: &str) -> Result<model::Skill> {
    served(runtime).0.iter().find(|it| it.address(SKILL_MD) == address).ok_or_else(|| unknown(address))?.describe()
}

/// Each skill's `SKILL.md`, for a client that knows only resources.
pub(super) fn resources(runtime: &Runtime) -> Vec<Resource> {
    let resource = |it: &Served| {
        let resource = Resource::new(it.address(SKILL_MD), it.skill.name.clone());
        resource.with_description(it.frontmatter.description.clone()).with_mime_type("text/markdown")
    };
    served(runtime).0.iter().map(resource).collect()
}

/// Only a file that the skill's description lists.
pub(super) fn read(runtime: &Runtime, address: &str) -> Result<ResourceContents> {
    let (served, _) = served(runtime);
    let it = served.iter().find(|it| address.starts_with(&it.folder)).ok_or_else(|| unknown(address))?;
    let file = it.skill.files(MOST_FILES).into_iter().find(|file| it.address(file) == address);
    Ok(match String::from_utf8(it.skill.read(&file.ok_or_else(|| unknown(address))?)?) {
        Ok(text) => ResourceContents::text(text, address),
        Err(error) => ResourceContents::blob(BASE64_STANDARD.encode(error.as_bytes()), address),
    })
}
