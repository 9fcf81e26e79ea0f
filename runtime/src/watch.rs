//! Notices changes to the skills folders and the configuration.

use std::path::{Path, PathBuf};
use std::sync::mpsc::{Receiver, channel};
use std::time::{Duration, Instant};

use notify::{Event, RecommendedWatcher, RecursiveMode, Watcher as _};

use crate::settings::Settings;
use crate::{Error, Result, Runtime};

/// A folder that never falls quiet is still refreshed after this many debounce times.
const MOST_WAITS: u32 = 20;

/// It is used up by one change, since a change can add or move the folders to watch.
pub struct Watcher {
    changes: Receiver<()>,
    debounce: Duration,
    _source: RecommendedWatcher,
}

impl Watcher {
    /// Returns when something has changed, and then nothing more for `skills.load.watchDebounceMs`.
    pub fn wait(self) {
        _ = self.changes.recv();
        let first = Instant::now();
        while self.changes.recv_timeout(self.debounce).is_ok() && first.elapsed() < self.debounce * MOST_WAITS {}
    }
}

fn real(path: &Path) -> PathBuf {
    path.canonicalize().unwrap_or_else(|_| path.to_owned())
}

impl Runtime {
    /// None if `skills.load.watch` is off. To miss nothing, call this, then [`Self::refresh`], then [`Watcher::wait`].
    pub fn watch(&self) -> Result<Option<Watcher>> {
        let settings = Settings::read(&self.options)?;
        if settings.skills.load.watch == Some(false) {
            return Ok(None);
        }
        let roots = crate::roots::roots(&self.options, &self.workspace, &self.home, &settings);
        let config = std::path::absolute(settings.client.config_path()).map_err(Error::failed)?;
        let paths: Vec<_> = roots.iter().map(|root| real(&root.path)).chain([real(&config)]).collect();

        let ((sender, changes), watched) = (channel(), paths.clone());
        let on_event = move |event: notify::Result<Event>| {
            let concerns = |path: &PathBuf| watched.iter().any(|root| path.starts_with(root) || root.starts_with(path));
            if event.map_or(true, |it| it.need_rescan() || (!it.kind.is_access() && it.paths.iter().any(concerns))) {
                _ = sender.send(());
            }
        };
        let config = notify::Config::default().with_follow_symlinks(false);
        let cant =
            |error| Error::failed(format!("can't watch for changes: {error}")).hint("set `skills.load.watch` to false");
        let mut source = RecommendedWatcher::new(on_event, config).map_err(cant)?;
        // A root that doesn't exist yet, or is replaced whole, shows in the nearest folder above it.
        let above = paths.iter().filter_map(|path| path.ancestors().skip(1).find(|above| above.is_dir()));
        for folder in std::collections::BTreeSet::from_iter(above) {
            _ = source.watch(folder, RecursiveMode::NonRecursive);
        }
        for path in paths.iter().filter(|path| path.is_dir()) {
            source.watch(path, RecursiveMode::Recursive).map_err(cant)?;
        }
        let debounce = Duration::from_millis(settings.skills.load.watch_debounce_ms.unwrap_or(250).into());
        Ok(Some(Watcher { changes, debounce, _source: source }))
    }
}
