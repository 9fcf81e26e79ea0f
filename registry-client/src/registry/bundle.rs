//! A bundle on disk, as a source of releases. Each use verifies it to its last byte.

use std::collections::HashMap;
use std::fs::File;
use std::io::{BufReader, Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

use registry_protocol::api::{VersionState, Wanted};
use registry_protocol::bundle::{BundleError, Item, Unopened};
use registry_protocol::{
    Head, History, Integrity, LeafHashes, LogState, RegistryKey, SkillName, VerifiedArchive, VerifiedRelease,
    VersionFacts,
};

use super::log::Logs;
use super::offer::Offer;
use crate::{Error, ErrorKind, Result};

impl From<BundleError> for Error {
    fn from(error: BundleError) -> Self {
        let kind = if matches!(error, BundleError::Io(_)) { ErrorKind::Failed } else { ErrorKind::Untrusted };
        Self::new(kind, &error).hint(error.hint())
    }
}

pub(crate) fn open(path: &Path) -> Result<Unopened<BufReader<File>>> {
    Ok(Unopened::new(BufReader::new(File::open(path).map_err(Error::io("read", path))?))?)
}

/// A bundle with a shorter log than the known one must be of the same history.
pub(crate) fn check_history(logs: &Logs, pinned: &RegistryKey, known: &LogState, head: &Head) -> Result<()> {
    let unverified = |cause| BundleError::Unverified { what: "its log".to_owned(), cause };
    Ok(logs.check_prefix(pinned.name(), known, head).map_err(unverified)?)
}

pub(crate) struct Bundle {
    pub(crate) path: PathBuf,
    /// The registry that it claims to be from.
    pub(crate) log_name: String,
    /// Where the archives that were offered start.
    places: Mutex<HashMap<Integrity, u64>>,
}

/// What a bundle has of one skill.
#[derive(Default)]
struct Stock {
    history: History,
    releases: Vec<VerifiedRelease>,
}

impl Bundle {
    pub(crate) fn at(path: &Path) -> Result<Self> {
        Ok(Self { path: path.to_owned(), log_name: open(path)?.log_name().to_owned(), places: Mutex::default() })
    }

    /// Takes `state` as far as the bundle goes, and gives the bundle's head and its answer to each of `wanted`.
    pub(crate) fn offers(
        &self,
        (pinned, state): (&RegistryKey, &mut LogState),
        logs: &Logs,
        wanted: &[Wanted],
        published_before: Option<i64>,
    ) -> Result<(Head, Vec<Result<Offer>>)> {
        let mut stocks: HashMap<&SkillName, Stock> = wanted.iter().map(|one| (&one.name, Stock::default())).collect();
        let mut places = self.places.lock().unwrap_or_else(PoisonError::into_inner);
        let reader = open(&self.path)?.open(pinned, state.clone())?;
        let head = *reader.head();
        let mut hashes = LeafHashes::default();
        check_history(logs, pinned, state, &head)?;
        *state = reader.read(|item, _| {
            match item {
                Item::Hashes(first, more) => hashes.put(first, &more),
                Item::Leaves { name: Some(name), leaves, .. } => {
                    if let Some(stock) = stocks.get_mut(&name) {
                        for (_, leaf) in leaves {
                            stock.history.apply(leaf);
                        }
                    }
                }
                Item::Release(carried) => {
                    if let Some(stock) = stocks.get_mut(&carried.release.name) {
                        places.extend(carried.archive.map(|(_, place)| (carried.release.integrity, place)));
                        stock.releases.push(carried.release);
                    }
                }
                _ => {}
            }
            Ok::<_, Error>(())
        })?;
        if let Some(known) = state.head()
            && logs.hash_count(pinned.name()) < known.size
        {
            logs.keep_hashes(pinned.name(), &hashes, known)?;
        }
        let offer = |one: &Wanted| {
            stocks[&one.name].offer(one, state, head.time, published_before).ok_or_else(|| {
                let Wanted { name, selector } = one;
                Error::new(ErrorKind::NotFound, format!("{} doesn't have {name}@{selector}", self.path.display()))
                    .hint(format!("export one that does, with `registry mirror export FILE {name}` or --locked"))
            })
        };
        Ok((head, wanted.iter().map(offer).collect()))
    }

    pub(crate) fn archive(&self, release: &VerifiedRelease) -> Result<VerifiedArchive> {
        let place = self.places.lock().unwrap_or_else(PoisonError::into_inner).get(&release.integrity).copied();
        let place = place.ok_or_else(|| Error::failed(format!("the bundle has no archive of {}", release.label())))?;
        let read = || {
            let mut file = File::open(&self.path)?;
            let mut bytes = Vec::new();
            file.seek(SeekFrom::Start(place))?;
            file.take(release.size).read_to_end(&mut bytes).map(|_| bytes)
        };
        Ok(release.verify_archive(read().map_err(Error::io("read", &self.path))?)?)
    }
}

impl Stock {
    fn offer(&self, wanted: &Wanted, log: &LogState, head_time: i64, published_before: Option<i64>) -> Option<Offer> {
        let describe = |release: &VerifiedRelease| {
            let proven = Offer::new(release.clone(), log, head_time);
            let (state, withdrawal) = self.history.state_of(&release.version, proven.state == VersionState::Revoked);
            Offer { state, reason: withdrawal.map(|withdrawal| withdrawal.reason), ..proven }
        };
        let offers: Vec<_> = self.releases.iter().map(describe).collect();
        let selector = &wanted.selector;
        let tagged = selector.tag().and_then(|tag| self.history.tags.get(tag));
        // As at the origin, `latest` goes back to its natural place when the version that it was moved to is withdrawn.
        let is_void = |version: &&_| *selector == Default::default() && self.history.withdrawn.contains_key(version);
        let best = selector.pick(tagged.filter(|version| !is_void(version)), published_before, &offers, |offer| {
            VersionFacts {
                version: &offer.release.version,
                state: offer.state,
                published_at: Some(offer.release.published_at),
            }
        })?;
        let higher = offers.iter().map(|offer| (offer.release.version.clone(), offer.state));
        let passed_over = higher.filter(|(version, _)| *version > best.release.version && selector.allows(version));
        Some(Offer { passed_over: passed_over.collect(), ..best.clone() })
    }
}
