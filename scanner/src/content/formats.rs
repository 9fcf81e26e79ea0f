//! Tells binary formats by their content, and opens the ones that hold other files.

use std::io::{self, Cursor, Read};

use flate2::read::MultiGzDecoder;
use memchr::memmem;
use zip::ZipArchive;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Format {
    Compiled,
    Zip,
    Gzip,
    Tar,
    /// An archive of a kind that is not opened.
    Sealed,
    Pdf,
    Media,
}

/// An offset, and the bytes there.
const SIGNATURES: &[(usize, &[u8], Format)] = &[
    (0, b"\x7fELF", Format::Compiled),
    (0, b"\xcf\xfa\xed\xfe", Format::Compiled),
    (0, b"\xce\xfa\xed\xfe", Format::Compiled),
    (0, b"\xca\xfe\xba\xbe", Format::Compiled),
    (0, b"\0asm", Format::Compiled),
    (0, b"dex\n0", Format::Compiled),
    (0, b"\x1bLua", Format::Compiled),
    (0, b"FasdUAS", Format::Compiled),
    (0, b"!<arch>\n", Format::Compiled),
    (0, b"PK\x03\x04", Format::Zip),
    (0, b"\x1f\x8b\x08", Format::Gzip),
    (257, b"ustar\0", Format::Tar),
    (257, b"ustar  \0", Format::Tar),
    (0, b"7z\xbc\xaf\x27\x1c", Format::Sealed),
    (0, b"Rar!\x1a\x07", Format::Sealed),
    (0, b"\xfd7zXZ\0", Format::Sealed),
    (0, b"\x28\xb5\x2f\xfd", Format::Sealed),
    (4, b"1AY&SY", Format::Sealed),
    (0, b"MSCF\0", Format::Sealed),
    (0, b"xar!\0", Format::Sealed),
    (0, b"\xd0\xcf\x11\xe0", Format::Sealed),
    (0, b"Salted__", Format::Sealed),
    (0x8001, b"CD001\x01", Format::Sealed),
    (0, b"%PDF-", Format::Pdf),
    (0, b"\x89PNG", Format::Media),
    (0, b"\xff\xd8\xff", Format::Media),
    (0, b"GIF8", Format::Media),
    (0, b"RIFF", Format::Media),
    (0, b"OggS", Format::Media),
    (0, b"fLaC", Format::Media),
    (0, b"ID3", Format::Media),
    (4, b"ftyp", Format::Media),
    (0, b"\x1a\x45\xdf\xa3", Format::Media),
    (0, b"wOF", Format::Media),
    (0, b"OTTO", Format::Media),
    (0, b"\0\x01\0\0\0", Format::Media),
    (0, b"\0\0\x01\0", Format::Media),
];

impl Format {
    pub(super) fn of(bytes: &[u8]) -> Option<Self> {
        let at = |offset: usize, magic: &[u8]| bytes.get(offset..).is_some_and(|rest| rest.starts_with(magic));
        let pe_header =
            bytes.get(0x3c..).and_then(|rest| rest.first_chunk()).map(|offset| u32::from_le_bytes(*offset) as usize);
        let is_windows_program = at(0, b"MZ") && pe_header.is_some_and(|offset| at(offset, b"PE\0\0"));
        let is_python_bytecode = matches!(bytes, [_, 0x0c..=0x0f, b'\r', b'\n', 0..=3, 0, 0, 0, ..]);
        // Unzippers start from the end, so a zip can hide behind a picture.
        let tail = &bytes[bytes.len().saturating_sub(66_000)..];
        if is_windows_program || is_python_bytecode {
            Some(Self::Compiled)
        } else if tail.len() >= 512 && tail[tail.len() - 512..].starts_with(b"koly\0") {
            Some(Self::Sealed)
        } else {
            let by_start = SIGNATURES.iter().find(|(offset, magic, _)| at(*offset, magic)).map(|(.., format)| *format);
            let ends_as_zip =
                || memmem::rfind(tail, b"PK\x05\x06\0\0\0\0").is_some() && memmem::find(bytes, b"PK\x01\x02").is_some();
            if matches!(by_start, None | Some(Self::Media | Self::Pdf)) && ends_as_zip() {
                Some(Self::Zip)
            } else {
                by_start
            }
        }
    }
}

/// What all of a skill's nested archives may unpack to, together.
pub(super) struct Budget {
    pub(super) bytes: u64,
    pub(super) files: u64,
}

impl Budget {
    fn read(&mut self, reader: impl Read) -> io::Result<Vec<u8>> {
        let spent = || io::Error::other("it unpacks to more than a skill may hold");
        self.files = self.files.checked_sub(1).ok_or_else(spent)?;
        let mut bytes = Vec::new();
        let outcome = reader.take(self.bytes.saturating_add(1)).read_to_end(&mut bytes);
        let left = self.bytes.checked_sub(bytes.len() as u64);
        self.bytes = left.unwrap_or(0);
        outcome?;
        if left.is_none() {
            return Err(spent());
        }
        Ok(bytes)
    }

    /// Adds an archive's files, with their names, to `files`. After an error, it holds those read so far.
    pub(super) fn unpack(
        &mut self,
        format: Format,
        bytes: &[u8],
        files: &mut Vec<(String, Vec<u8>)>,
    ) -> io::Result<()> {
        match format {
            Format::Gzip => files.push((String::new(), self.read(MultiGzDecoder::new(bytes))?)),
            Format::Tar => {
                for entry in tar::Archive::new(bytes).entries()? {
                    let entry = entry?;
                    files.push((String::from_utf8_lossy(&entry.path_bytes()).into_owned(), self.read(entry)?));
                }
            }
            _ => {
                let mut zip = ZipArchive::new(Cursor::new(bytes))?;
                for index in 0..zip.len() {
                    let entry = zip.by_index(index)?;
                    files.push((String::from_utf8_lossy(entry.name_raw()).into_owned(), self.read(entry)?));
                }
                if zip.has_duplicate_names() {
                    return Err(io::Error::other("it has two entries of one name"));
                }
            }
        }
        Ok(())
    }
}
