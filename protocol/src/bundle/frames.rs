//! The tar framing, and the checksum that leaves no byte of it unchecked.

use std::io::{ErrorKind, Read};

use sha2::{Digest, Sha256};

use super::BundleError;

const BLOCK: usize = 512;
pub(super) const CHECKSUM: &str = "checksum";
/// 64 hex digits and a line feed.
const CHECKSUM_LENGTH: usize = 65;

fn padding(length: usize) -> usize {
    length.next_multiple_of(BLOCK) - length
}

fn header(path: &str, length: usize) -> Vec<u8> {
    let mut header = tar::Header::new_ustar();
    header.set_path(path).expect("names are short enough for any path to fit");
    header.set_size(length as u64);
    header.set_mode(0o644);
    header.set_cksum();
    header.as_bytes().to_vec()
}

/// All that follows the checksum's own tar header: its text, and the zeros that end a tar file.
fn ending(hasher: &Sha256) -> Vec<u8> {
    let mut bytes = format!("{}\n", hex::encode(hasher.clone().finalize())).into_bytes();
    bytes.resize(3 * BLOCK, 0);
    bytes
}

#[derive(Default)]
pub(super) struct Packer(Sha256);

impl Packer {
    pub(super) fn file(&mut self, path: &str, body: &[u8]) -> Vec<u8> {
        [self.start(path, body.len()), self.piece(body), self.end(body.len())].concat()
    }

    pub(super) fn start(&mut self, path: &str, length: usize) -> Vec<u8> {
        self.piece(&header(path, length))
    }

    pub(super) fn piece(&mut self, bytes: &[u8]) -> Vec<u8> {
        self.0.update(bytes);
        bytes.to_vec()
    }

    pub(super) fn end(&mut self, length: usize) -> Vec<u8> {
        self.piece(&[0; BLOCK][..padding(length)])
    }

    pub(super) fn finish(mut self) -> Vec<u8> {
        let header = header(CHECKSUM, CHECKSUM_LENGTH);
        self.0.update(&header);
        [header, ending(&self.0)].concat()
    }
}

pub(super) struct Unpacker<R> {
    source: R,
    hasher: Sha256,
    pub(super) position: u64,
}

impl<R: Read> Unpacker<R> {
    pub(super) fn new(source: R) -> Self {
        Self { source, hasher: Sha256::new(), position: 0 }
    }

    /// Memory grows with the bytes that are there, not with the length that was claimed.
    fn take(&mut self, length: usize) -> Result<Vec<u8>, BundleError> {
        let mut bytes = Vec::with_capacity(length.min(1 << 20));
        self.source.by_ref().take(length as u64).read_to_end(&mut bytes).map_err(BundleError::Io)?;
        self.position += bytes.len() as u64;
        self.hasher.update(&bytes);
        if bytes.len() == length { Ok(bytes) } else { Err(BundleError::Truncated(self.position)) }
    }

    /// The next file's path and length.
    pub(super) fn next(&mut self) -> Result<(String, u64), BundleError> {
        let (at, block) = (self.position, self.take(BLOCK)?);
        let header = tar::Header::from_byte_slice(&block);
        let mut summed = header.clone();
        summed.set_cksum();
        let is_whole = header.cksum().ok() == summed.cksum().ok() && header.entry_type().is_file();
        if is_whole
            && let Ok(path) = String::from_utf8(header.path_bytes().into_owned())
            && let Ok(length) = header.entry_size()
        {
            return Ok((path, length));
        }
        Err(BundleError::Damaged(format!("no file starts at byte {at}")))
    }

    pub(super) fn body(&mut self, path: &str, length: u64, most: u64) -> Result<Vec<u8>, BundleError> {
        let body = match usize::try_from(length) {
            Ok(size) if length <= most => self.take(size)?,
            _ => return Err(BundleError::Damaged(format!("{path} is over {most} bytes"))),
        };
        self.take(padding(body.len()))?;
        Ok(body)
    }

    /// Call it once `next` has given the checksum's file.
    pub(super) fn finish(&mut self) -> Result<(), BundleError> {
        let expected = ending(&self.hasher);
        if self.take(expected.len())? != expected {
            return Err(BundleError::Damaged("its checksum doesn't match".to_owned()));
        }
        match self.source.read_exact(&mut [0]) {
            Ok(()) => Err(BundleError::Damaged("there are bytes after its end".to_owned())),
            Err(error) if error.kind() == ErrorKind::UnexpectedEof => Ok(()),
            Err(error) => Err(BundleError::Io(error)),
        }
    }
}
