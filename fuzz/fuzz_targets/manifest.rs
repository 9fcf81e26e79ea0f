//! Any bytes can be a `SKILL.md`, for the manifest parser and the content rules, and no skill escalates from itself.
#![no_main]

use std::io::{Cursor, Write};

use registry_protocol::Grant;
use registry_scanner::{Policy, Scan};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let mut zip = zip::ZipWriter::new(Cursor::new(Vec::new()));
    let stored = zip::write::SimpleFileOptions::default().compression_method(zip::CompressionMethod::Stored);
    zip.start_file("SKILL.md", stored).unwrap();
    zip.write_all(bytes).unwrap();
    let scan = Scan::archive(&zip.finish().unwrap().into_inner(), &Policy::default());
    let (name, owner) = ("skill".parse().unwrap(), "owner".parse().unwrap());
    assert_eq!(Grant::of(&owner, scan.report()).escalations(&name, &owner, scan.report()), []);
});
