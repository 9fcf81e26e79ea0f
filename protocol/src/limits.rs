//! How large a skill may be.

use serde::{Deserialize, Serialize};

/// Size limits, enforced on the bytes that are read and never on the sizes that an archive declares.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct Limits {
    /// The most bytes in one file. 10 MiB by default.
    pub file_bytes: u64,
    /// The most bytes in all files together, unpacked. 50 MiB by default.
    pub total_bytes: u64,
    /// The most files. 2,000 by default.
    pub files: u64,
    /// The most bytes in a file's path. 255 by default.
    pub path_bytes: u64,
    /// The most bytes of frontmatter in a `SKILL.md`. 64 KiB by default.
    pub frontmatter_bytes: u64,
}

impl Default for Limits {
    fn default() -> Self {
        Self { file_bytes: 10 << 20, total_bytes: 50 << 20, files: 2000, path_bytes: 255, frontmatter_bytes: 64 << 10 }
    }
}

impl Limits {
    /// The longest archive that can hold a skill within the limits: its files, and room for their headers.
    pub fn archive_bytes(&self) -> u64 {
        self.total_bytes.saturating_add(self.files.saturating_mul(4096)).saturating_add(1 << 16)
    }
}
