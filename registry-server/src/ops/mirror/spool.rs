//! A bundle in a file that has no name, so that nothing can change it and a crash leaves nothing behind.

use std::fs::File;
use std::io::{self, BufReader, BufWriter, Read, Seek, Write};
use std::path::Path;

use bytes::Bytes;
use futures_util::{Stream, StreamExt, stream};
use registry_protocol::bundle::{BundleError, Header, Item, Unopened};
use registry_protocol::{Head, LogState, RegistryKey};
use tokio::sync::mpsc;
use tokio::task::{JoinHandle, spawn_blocking};

use crate::error::{Error, ErrorKind, Result};

impl From<BundleError> for Error {
    fn from(error: BundleError) -> Self {
        match error {
            BundleError::Io(cause) => Self::unwritable("disk", &cause),
            _ => Self::new(ErrorKind::Untrusted, &error).hint(error.hint()),
        }
    }
}

/// A bundle that has been verified to its last byte.
pub(super) struct Spool {
    file: File,
    pinned: RegistryKey,
    before: LogState,
    pub(super) header: Header,
    pub(super) head: Head,
    /// All that is known of the log with it.
    pub(super) after: LogState,
}

/// Gives the reader what arrives, and keeps a copy.
struct Tee {
    arriving: mpsc::Receiver<Bytes>,
    piece: Bytes,
    copy: BufWriter<File>,
}

impl Read for Tee {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while self.piece.is_empty() {
            let Some(piece) = self.arriving.blocking_recv() else { return self.copy.flush().map(|()| 0) };
            self.copy.write_all(&piece)?;
            self.piece = piece;
        }
        self.piece.split_to(buffer.len().min(self.piece.len())).as_ref().read(buffer)
    }
}

impl Spool {
    /// Verifies `source` as it arrives, and stops reading it at the first fault.
    pub(super) async fn receive(
        mut source: impl Stream<Item = Result<Bytes>> + Unpin,
        folder: &Path,
        pinned: RegistryKey,
        before: LogState,
    ) -> Result<Self> {
        let file = if folder.is_dir() { tempfile::tempfile_in(folder) } else { tempfile::tempfile() };
        let (file, (pieces, arriving)) = (file.map_err(BundleError::Io)?, mpsc::channel(4));
        let copy = BufWriter::new(file.try_clone().map_err(BundleError::Io)?);
        let verified = spawn_blocking(move || {
            let reader = Unopened::new(Tee { arriving, piece: Bytes::new(), copy })?.open(&pinned, before.clone())?;
            let (header, head) = (reader.header().clone(), *reader.head());
            Ok(Self { after: reader.read(|_, _| Ok::<_, Error>(()))?, file, pinned, before, header, head })
        });
        while let Some(piece) = source.next().await {
            if pieces.send(piece?).await.is_err() {
                break;
            }
        }
        drop(pieces);
        verified.await.map_err(Error::internal)?
    }

    /// Reads it again. Finish one stream before asking for the next, since they share the file's position.
    pub(super) fn items(&self) -> Result<impl Stream<Item = Result<Item>> + use<>> {
        let mut file = self.file.try_clone().map_err(BundleError::Io)?;
        file.rewind().map_err(BundleError::Io)?;
        let (pinned, before, (items, parts)) = (self.pinned.clone(), self.before.clone(), mpsc::channel(2));
        let reading: JoinHandle<Result<LogState>> = spawn_blocking(move || {
            let reader = Unopened::new(BufReader::new(file))?.open(&pinned, before)?;
            reader.read(|item, _| items.blocking_send(item).map_err(|_| Error::invalid("the import was given up")))
        });
        Ok(stream::try_unfold((parts, reading), |(mut parts, reading)| async {
            match parts.recv().await {
                Some(item) => Ok(Some((item, (parts, reading)))),
                None => reading.await.map_err(Error::internal)?.map(|_| None),
            }
        }))
    }
}
