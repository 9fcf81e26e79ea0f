//! Verifies a bundle as it is read, holding one file of it at a time.

use std::io::Read;

use serde::Deserialize;
use serde::de::DeserializeOwned;

use super::frames::{CHECKSUM, Unpacker};
use super::{BundleError, FORMAT, HEADER, Header, Leaves, Listing, ReleaseRecord};
use crate::{
    Hash, Head, Inclusion, Leaf, LogState, RegistryKey, Replay, SkillName, VerifiedArchive, VerifiedRelease,
    VerifyError,
};

/// For every file but an archive, whose length is signed.
const LARGEST_PART: u64 = 64 << 20;

type Result<T> = std::result::Result<T, BundleError>;

fn unverified(what: impl ToString) -> impl FnOnce(VerifyError) -> BundleError {
    move |cause| BundleError::Unverified { what: what.to_string(), cause }
}

fn misplaced(path: &str) -> BundleError {
    BundleError::Damaged(format!("{path} is out of place"))
}

fn parse<T: DeserializeOwned>(path: &str, bytes: &[u8]) -> Result<T> {
    serde_json::from_slice(bytes).map_err(|error| BundleError::Damaged(format!("{path} can't be read: {error}")))
}

/// A bundle of which only the header has been read, and nothing verified.
pub struct Unopened<R> {
    frames: Unpacker<R>,
    header: Header,
}

impl<R: Read> Unopened<R> {
    /// Reads the header from `source`, and checks its format version.
    pub fn new(source: R) -> Result<Self> {
        #[derive(Deserialize)]
        struct Versioned {
            version: u32,
        }
        let mut frames = Unpacker::new(source);
        let bytes = match frames.next() {
            Ok((path, length)) if path == HEADER => frames.body(HEADER, length, LARGEST_PART)?,
            Err(error @ BundleError::Io(_)) => return Err(error),
            _ => return Err(BundleError::NotABundle),
        };
        match parse::<Versioned>(HEADER, &bytes)?.version {
            FORMAT => Ok(Self { frames, header: parse(HEADER, &bytes)? }),
            other => Err(BundleError::Version(other)),
        }
    }

    /// The registry that it claims to be from. Use it only to find the pinned key.
    pub fn log_name(&self) -> &str {
        self.header.log.checkpoint.lines().next().unwrap_or_default()
    }

    /// Verifies the head. `known` is what the reader has seen of this log before.
    pub fn open(self, pinned: &RegistryKey, known: LogState) -> Result<Reader<R>> {
        if self.log_name() != pinned.name() {
            let named = self.log_name().chars().take(100).collect();
            return Err(BundleError::OtherRegistry { named, pinned: pinned.name().to_owned() });
        }
        let Self { frames, header } = self;
        // Whether it extends the known head is settled once the hashes have been read.
        known.clone().advance_if(pinned, &header.log, true, |_, _| true).map_err(unverified("its log"))?;
        let mut own = LogState::default();
        let head = own.advance(pinned, &header.log, false).map_err(unverified("its log"))?;
        if let Some(statements) = &header.statements {
            statements.verify(&header.log.checkpoint).map_err(unverified(HEADER))?;
        }
        let known_size = known.head().map_or(0, |known| known.size);
        if header.first_hash != 0 && header.first_hash != known_size.min(head.size) {
            return Err(BundleError::Damaged(format!("its leaf hashes start at {}", header.first_hash)));
        }
        let hashes = Some(Hashes { read: header.first_hash, replay: Replay::default(), met_known: known_size == 0 });
        let pinned = pinned.clone();
        Ok(Reader { frames, header, head, pinned, known, own, hashes, room: (head.size, head.size), open: Vec::new() })
    }
}

/// A part of a bundle. Keep nothing of it for good until the reader has come to the end.
#[non_exhaustive]
pub enum Item {
    /// The next leaf hashes, and the index of the first. If the header's `first_hash` is not 0, the caller must
    /// check that they lead to the head.
    Hashes(u64, Vec<Hash>),
    /// The next lines of the catalog. They are not signed.
    Catalog(Vec<Listing>),
    /// Each is under the head, and is about the named skill.
    Leaves {
        /// The skill. None for leaves about no skill, such as bans and rotations.
        name: Option<SkillName>,
        /// Whether the exporter says that the skill is private. It is not signed.
        private: bool,
        /// Each leaf's proof and its parsed form, by rising index.
        leaves: Vec<(Inclusion, Leaf)>,
    },
    /// A release whose leaf was in the last `Leaves`.
    Release(Box<Carried>),
}

/// A release that is under the head.
#[non_exhaustive]
pub struct Carried {
    /// The index of its leaf in the log.
    pub index: u64,
    /// The release, verified with the key in force at that index.
    pub release: VerifiedRelease,
    /// Its catalog category, as the exporter states it. It is not signed.
    pub category: Option<String>,
    /// The archive, and the offset in bytes where it starts in the bundle. None for a revoked release.
    pub archive: Option<(VerifiedArchive, u64)>,
}

struct Hashes {
    read: u64,
    replay: Replay,
    met_known: bool,
}

/// A bundle whose head is verified, and whose parts are verified as they are read.
pub struct Reader<R> {
    frames: Unpacker<R>,
    header: Header,
    head: Head,
    pinned: RegistryKey,
    known: LogState,
    /// What the bundle says by itself.
    own: LogState,
    /// None once they have all been read.
    hashes: Option<Hashes>,
    /// How many more listings and leaves a log of this size can have, so that no bundle is endless.
    room: (u64, u64),
    /// The leaves that a release may come for next.
    open: Vec<(u64, Leaf)>,
}

impl<R: Read> Reader<R> {
    /// The header. Only its `log` and `statements` are verified.
    pub fn header(&self) -> &Header {
        &self.header
    }

    /// The bundle's verified head. It may be older than the one that the reader knew.
    pub fn head(&self) -> &Head {
        &self.head
    }

    /// The bytes read so far.
    pub fn position(&self) -> u64 {
        self.frames.position
    }

    /// Gives each part to `visit`, and then all that is now known of the log. If that has a larger head than the
    /// bundle's, the caller must [check](LogState::check_prefix) that the bundle is of the same history.
    pub fn read<E: From<BundleError>>(
        mut self,
        mut visit: impl FnMut(Item, &Self) -> std::result::Result<(), E>,
    ) -> std::result::Result<LogState, E> {
        while let Some(item) = self.next()? {
            visit(item, &self)?;
        }
        Ok(self.known)
    }

    fn next(&mut self) -> Result<Option<Item>> {
        let (path, length) = self.frames.next()?;
        if !path.starts_with("hashes/") {
            self.settle_log()?;
        }
        if path == CHECKSUM {
            return self.frames.finish().map(|()| None);
        }
        let bytes = self.frames.body(&path, length, LARGEST_PART)?;
        Ok(Some(match path.split('/').next() {
            Some("hashes") => self.hashes(&path, &bytes)?,
            Some("catalog") if self.header.has_catalog => {
                let listings: Vec<Listing> = parse(&path, &bytes)?;
                self.room.0 = spend(self.room.0, listings.len(), &path)?;
                Item::Catalog(listings)
            }
            _ if path.ends_with(".leaves.json") => self.leaves(&path, parse(&path, &bytes)?)?,
            Some("skills") => Item::Release(self.release(&path, parse(&path, &bytes)?)?.into()),
            _ => return Err(misplaced(&path)),
        }))
    }

    fn hashes(&mut self, path: &str, bytes: &[u8]) -> Result<Item> {
        let (hashes, rest) = bytes.as_chunks::<32>();
        if !rest.is_empty() {
            return Err(misplaced(path));
        }
        let state = self.hashes.as_mut().ok_or_else(|| misplaced(path))?;
        let (first, hashes): (_, Vec<_>) = (state.read, hashes.iter().copied().map(Hash::from_bytes).collect());
        state.read = self.head.size - spend(self.head.size - first, hashes.len(), path)?;
        if self.header.first_hash == 0 {
            for hash in &hashes {
                state.replay.push(*hash);
                state.met_known |= self.known.head().is_some_and(|known| state.replay.matches(known));
            }
        }
        Ok(Item::Hashes(first, hashes))
    }

    fn settle_log(&mut self) -> Result<()> {
        let Some(Hashes { read, replay, met_known }) = self.hashes.take() else { return Ok(()) };
        let outcome = match self.header.first_hash {
            0 if replay.matches(&self.head) => {
                self.known.advance_if(&self.pinned, &self.header.log, true, |_, _| met_known)
            }
            1.. if read == self.head.size => self.known.advance(&self.pinned, &self.header.log, true),
            _ => Err(VerifyError::Leaves),
        };
        outcome.map(drop).map_err(unverified("its log"))
    }

    fn leaves(&mut self, path: &str, Leaves { name, private, leaves }: Leaves) -> Result<Item> {
        self.room.1 = spend(self.room.1, leaves.len(), path)?;
        if !leaves.is_sorted_by(|a, b| a.index < b.index) {
            return Err(misplaced(path));
        }
        let open = |inclusion: Inclusion| {
            if !inclusion.is_under(&self.head) {
                return Err(unverified(path)(VerifyError::Leaves));
            }
            let leaf = Leaf::parse(&inclusion.leaf).map_err(unverified(path))?;
            if leaf.event.skill() == name.as_ref() { Ok((inclusion, leaf)) } else { Err(misplaced(path)) }
        };
        let leaves = leaves.into_iter().map(open).collect::<Result<Vec<_>>>()?;
        self.open = leaves.iter().map(|(inclusion, leaf)| (inclusion.index, leaf.clone())).collect();
        Ok(Item::Leaves { name, private, leaves })
    }

    fn release(&mut self, path: &str, ReleaseRecord { index, category, release }: ReleaseRecord) -> Result<Carried> {
        let place = self.open.iter().position(|(open, _)| *open == index).ok_or_else(|| misplaced(path))?;
        let release = self.own.verify_at(index, &self.open.swap_remove(place).1, release).map_err(unverified(path))?;
        let mut archive = None;
        if !self.own.revoked().covers(release.envelope().statement_hash(), release.content_digest) {
            let (path, length) = self.frames.next()?;
            let at = self.frames.position;
            let what = format!("the archive of {}", release.label());
            let bytes = self.frames.body(&format!("{path}, {what},"), length, release.size)?;
            archive = Some((release.verify_archive(bytes).map_err(unverified(what))?, at));
        }
        Ok(Carried { index, release, category, archive })
    }
}

fn spend(room: u64, count: usize, path: &str) -> Result<u64> {
    if count == 0 {
        return Err(misplaced(path));
    }
    room.checked_sub(count as u64).ok_or_else(|| misplaced(path))
}
