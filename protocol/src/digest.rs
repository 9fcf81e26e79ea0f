//! SHA-256 digests of files, archives and whole skills.

use std::fmt;
use std::str::FromStr;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use crate::{InvalidValue, SkillPath};

/// A SHA-256 hash, written in lowercase hex.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Hash([u8; 32]);

impl Hash {
    /// Hashes `bytes`.
    pub fn of(bytes: impl AsRef<[u8]>) -> Self {
        Self(Sha256::digest(bytes).into())
    }

    pub(crate) fn from_bytes(bytes: [u8; 32]) -> Self {
        Self(bytes)
    }

    /// The raw digest.
    pub fn as_bytes(&self) -> &[u8; 32] {
        &self.0
    }
}

impl FromStr for Hash {
    type Err = InvalidValue;

    fn from_str(text: &str) -> Result<Self, InvalidValue> {
        let mut bytes = [0; 32];
        hex::decode_to_slice(text, &mut bytes)
            .map_err(|_| InvalidValue::new("hash", text, "expected 64 hex digits"))?;
        Ok(Self(bytes))
    }
}

impl fmt::Display for Hash {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&hex::encode(self.0))
    }
}

/// The Subresource Integrity digest of an archive's bytes: `sha256-` and base64.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct Integrity(Hash);

impl Integrity {
    /// Hashes an archive's bytes.
    pub fn of(archive: &[u8]) -> Self {
        Self(Hash::of(archive))
    }

    /// The same digest as a plain hash, which is written in hex.
    pub fn hash(&self) -> Hash {
        self.0
    }
}

impl FromStr for Integrity {
    type Err = InvalidValue;

    fn from_str(text: &str) -> Result<Self, InvalidValue> {
        let bytes = text.strip_prefix("sha256-").and_then(|encoded| BASE64_STANDARD.decode(encoded).ok());
        let bytes = bytes.and_then(|bytes| bytes.try_into().ok());
        bytes
            .map(|bytes| Self(Hash(bytes)))
            .ok_or_else(|| InvalidValue::new("integrity digest", text, "expected `sha256-` and 32 bytes in base64"))
    }
}

impl fmt::Display for Integrity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "sha256-{}", BASE64_STANDARD.encode(self.0.0))
    }
}

/// One file of a skill.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct FileEntry {
    /// Relative to the skill's folder.
    pub path: SkillPath,
    /// Its length in bytes.
    pub size: u64,
    /// The hash of its bytes.
    pub sha256: Hash,
    /// Whether it has mode 0755, and not 0644.
    pub executable: bool,
}

/// A digest of paths, executable flags and file hashes, which survives repacking: `sha256:` and hex.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ContentDigest(Hash);

impl ContentDigest {
    /// Hashes a line for each file, in byte order of the paths. A path holds no line break, so no two skills share
    /// a listing.
    pub fn of(files: &[FileEntry]) -> Self {
        let mut files: Vec<_> = files.iter().collect();
        files.sort_by_key(|file| &file.path);
        let mut listing = String::from("skill-content-v1\n");
        for file in files {
            let mode = if file.executable { "755" } else { "644" };
            listing += &format!("{mode} {} {}\n", file.sha256, file.path);
        }
        Self(Hash::of(listing))
    }
}

impl FromStr for ContentDigest {
    type Err = InvalidValue;

    fn from_str(text: &str) -> Result<Self, InvalidValue> {
        let hash = text.strip_prefix("sha256:").and_then(|hex| hex.parse().ok());
        hash.map(Self).ok_or_else(|| InvalidValue::new("content digest", text, "expected `sha256:` and 64 hex digits"))
    }
}

impl fmt::Display for ContentDigest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "sha256:{}", self.0)
    }
}

travels_as_text!(Hash, Integrity, ContentDigest);

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn integrity_is_standard_sri() {
        let empty = "sha256-47DEQpj8HBSa+/TImW+5JCeuQeRkm5NMpJWZG3hSuFU=";
        assert_eq!(Integrity::of(b"").to_string(), empty);
        assert_eq!(empty.parse(), Ok(Integrity::of(b"")));
        assert!("sha256-AAAA".parse::<Integrity>().is_err());
    }

    #[test]
    fn the_content_digest_hashes_the_documented_listing() {
        let file = |path: &str, executable| FileEntry {
            path: path.parse().unwrap(),
            size: 0,
            sha256: Hash::of(""),
            executable,
        };
        let listing = format!("skill-content-v1\n644 {0} SKILL.md\n755 {0} a/run\n", Hash::of(""));
        assert_eq!(ContentDigest::of(&[file("a/run", true), file("SKILL.md", false)]).0, Hash::of(listing));
    }
}
