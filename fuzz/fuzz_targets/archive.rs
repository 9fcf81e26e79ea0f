//! Any bytes can be scanned, and whatever is accepted comes back the same from its canonical archive.
#![no_main]

use std::io::Write;

use registry_protocol::Limits;
use registry_scanner::{Policy, Scan};

fn check(archive: &[u8]) {
    let mut limits = Limits::default();
    (limits.file_bytes, limits.total_bytes, limits.files) = (1 << 16, 1 << 17, 50);
    let policy = Policy::default().with_limits(limits);
    if let Ok(skill) = Scan::archive(archive, &policy).accept() {
        let again = Scan::archive(&skill.pack(), &policy).accept().expect("the canonical archive is accepted");
        assert_eq!(skill.tree(), again.tree());
        assert_eq!(skill.report().permissions, again.report().permissions);
    }
}

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    check(bytes);
    // Also as the inside of a tar.gz, since few mutations survive gzip's checksum.
    let mut gzip = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::none());
    gzip.write_all(bytes).unwrap();
    check(&gzip.finish().unwrap());
});
