//! Where a version came from, beyond the account that uploaded it.

use serde::{Deserialize, Serialize};

use crate::{ContentDigest, RegistryKey, Signer, SkillName, Version};

/// What is known of a version's origin. A version may have none of it.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[non_exhaustive]
pub struct Attribution {
    /// Present if the author signed the version with a key of their own.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub author: Option<AuthorSignature>,
    /// Present if a trusted publisher's CI job uploaded it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub provenance: Option<Provenance>,
    /// Present if it was copied from an outside source.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub import: Option<Import>,
}

impl Attribution {
    /// The author's key, if there is a signature. This doesn't verify it.
    pub fn signer(&self) -> Option<&RegistryKey> {
        self.author.as_ref().map(|author| &author.key)
    }
}

/// An author's own signature over a name, a version and a content digest.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct AuthorSignature {
    /// The author's public key.
    pub key: RegistryKey,
    /// Ed25519, in base64.
    pub signature: String,
}

fn signed_text(name: &SkillName, version: &Version, content: ContentDigest) -> String {
    format!("skill-author-v1\n{name}\n{version}\n{content}\n")
}

impl AuthorSignature {
    /// Signs this name, version and content with the author's key.
    pub fn new(author: &Signer, name: &SkillName, version: &Version, content: ContentDigest) -> Self {
        Self { key: author.key().clone(), signature: author.sign_text(&signed_text(name, version, content)) }
    }

    /// Whether it is its key's valid signature of this name, version and content.
    pub fn is_for(&self, name: &SkillName, version: &Version, content: ContentDigest) -> bool {
        self.key.verifies_text(&signed_text(name, version, content), &self.signature)
    }
}

/// The CI job that published a version, as its provider's token described it.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Provenance {
    /// The CI provider's OpenID Connect issuer URL.
    pub issuer: String,
    /// `owner/repository`, or GitLab's project path.
    pub repository: String,
    /// The workflow's path in the repository.
    pub workflow: String,
    /// Such as `refs/tags/v1.2.0`.
    pub git_ref: String,
    /// The commit's hash, if the token had it.
    pub commit: Option<String>,
    /// The id of the run, or of the pipeline.
    pub run: Option<String>,
}

impl std::fmt::Display for Provenance {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{} of {} at {}", self.workflow, self.repository, self.git_ref)?;
        if let Some(commit) = &self.commit {
            write!(f, " ({commit:.12})")?;
        }
        Ok(())
    }
}

/// The outside source that a version was copied from, in the words of whoever imported it.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct Import {
    /// `git+`, `well-known+` or `clawhub+`, the source's URL, `#`, and the skill's path or name there.
    pub source: String,
    /// A commit, a digest or a version.
    pub revision: Option<String>,
}

impl Import {
    /// The repository or registry, without the skill's place in it.
    pub fn site(&self) -> &str {
        self.source.split('#').next().unwrap_or_default()
    }
}

impl std::fmt::Display for Import {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.source)?;
        if let Some(revision) = &self.revision {
            write!(f, " at {revision}")?;
        }
        Ok(())
    }
}
