//! Makes a bundle, a piece at a time.

use serde::Serialize;

use super::frames::Packer;
use super::{FORMAT, HEADER, Header, Leaves, Listing, ReleaseRecord};
use crate::{Envelope, Hash, SkillName};

fn archive_path(name: &SkillName, index: u64) -> String {
    format!("skills/{name}/{index}.zip")
}

/// Each method gives the next bytes. Call them in the order that they are listed in.
#[derive(Default)]
pub struct Writer(Packer);

impl Writer {
    fn json(&mut self, path: &str, value: &impl Serialize) -> Vec<u8> {
        self.0.file(path, &serde_json::to_vec(value).expect("a bundle's parts have only string keys"))
    }

    /// The first part of every bundle.
    pub fn header(&mut self, header: &Header) -> Vec<u8> {
        #[derive(Serialize)]
        struct Versioned<'a> {
            version: u32,
            #[serde(flatten)]
            header: &'a Header,
        }
        self.json(HEADER, &Versioned { version: FORMAT, header })
    }

    /// The log's leaf hashes from index `first` on. Each call must continue the one before, and have at least one.
    pub fn hashes(&mut self, first: u64, hashes: &[Hash]) -> Vec<u8> {
        self.0.file(&format!("hashes/{first}"), &hashes.iter().flat_map(Hash::as_bytes).copied().collect::<Vec<_>>())
    }

    /// The next lines of the catalog, at least one. The header must have `has_catalog` set.
    pub fn catalog(&mut self, listings: &[Listing]) -> Vec<u8> {
        self.json(&format!("catalog/{}.json", listings.first().map_or("", |first| first.name.as_str())), &listings)
    }

    /// Some leaves, at least one. Write their releases before the next leaves.
    pub fn leaves(&mut self, leaves: &Leaves) -> Vec<u8> {
        let folder = leaves.name.as_ref().map_or_else(|| "log".to_owned(), |name| format!("skills/{name}"));
        self.json(&format!("{folder}/{}.leaves.json", leaves.leaves.first().map_or(0, |first| first.index)), leaves)
    }

    /// A release whose leaf is among the last ones written. It has an archive unless the header's log revokes it.
    pub fn release(
        &mut self,
        (name, index): (&SkillName, u64),
        release: Envelope,
        category: Option<String>,
        archive: Option<&[u8]>,
    ) -> Vec<u8> {
        let mut bytes = self.json(&format!("skills/{name}/{index}.json"), &ReleaseRecord { index, category, release });
        if let Some(archive) = archive {
            bytes.extend(self.0.file(&archive_path(name, index), archive));
        }
        bytes
    }

    /// Starts the archive of the release that was just written without one, so that it can follow in pieces.
    pub fn start_archive(&mut self, (name, index): (&SkillName, u64), length: usize) -> Vec<u8> {
        self.0.start(&archive_path(name, index), length)
    }

    /// The next piece of that archive.
    pub fn archive_piece(&mut self, piece: &[u8]) -> Vec<u8> {
        self.0.piece(piece)
    }

    /// Ends that archive, whose pieces must add up to `length`.
    pub fn end_archive(&mut self, length: usize) -> Vec<u8> {
        self.0.end(length)
    }

    /// The checksum and the end of the tar file.
    pub fn finish(self) -> Vec<u8> {
        self.0.finish()
    }
}
