use std::collections::BTreeMap;
use std::path::{Component, Path};

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use tar::EntryType::Regular;

use crate::build::*;

/// The property of kept paths would hold if a scan that found a fault kept none.
#[test]
fn a_safe_path_is_kept_beside_an_unsafe_one() {
    let scan = scan(&tar_of(&["a", "../b"].map(|name| (name, Regular, 0o644, &b""[..]))));
    assert_eq!(paths(&scan), ["a"]);
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(2026), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn packing_and_unpacking_gives_back_every_byte_and_flag(
        files in prop::collection::btree_map("(d[a-c]/){0,2}f[a-z é字]{0,6}\\.dat", (any::<bool>(), any::<Vec<u8>>()), 0..8),
    ) {
        let mut entries: Vec<_> = files.iter().map(|(path, (flag, bytes))| (path.as_str(), Regular, if *flag { 0o775 } else { 0o640 }, &bytes[..])).collect();
        entries.push(("SKILL.md", Regular, 0o644, MANIFEST.as_bytes()));
        let first = scan(&tar_of(&entries)).accept().unwrap();
        let second = scan(&first.pack()).accept().unwrap();

        let unpacked = second.tree().iter().filter(|(path, _)| path.as_str() != "SKILL.md");
        let unpacked: BTreeMap<_, _> = unpacked.map(|(path, file)| (path.to_string(), (file.executable, file.bytes.clone()))).collect();
        prop_assert_eq!(&unpacked, &files);
        entries.reverse();
        prop_assert_eq!(scan(&tar_of(&entries)).accept().unwrap().pack(), second.pack());
    }

    #[test]
    fn whatever_the_names_every_kept_path_stays_inside_and_is_distinct(
        names in prop::collection::vec(r"(\.\.|\.|/|\\|a|A|\.git|C:|nul| ){1,6}", 1..4),
    ) {
        let scan = scan(&tar_of(&names.iter().map(|name| (name.as_str(), Regular, 0o644, &b""[..])).collect::<Vec<_>>()));
        let kept: Vec<_> = paths(&scan).iter().map(|path| path.to_lowercase()).collect();
        for (index, path) in kept.iter().enumerate() {
            prop_assert!(Path::new(path).components().all(|part| matches!(part, Component::Normal(name) if name != ".git")));
            prop_assert!(!path.contains(['\\', ':']));
            prop_assert!(kept.iter().enumerate().all(|(other, inner)| other == index || !Path::new(inner).starts_with(path)));
        }
    }
}
