//! Logs that no honest server writes.

use registry_protocol::{
    Event, Hash, Head, Inclusion, Leaf, LogState, LogView, Release, Selector, Signer, Tree, VerifyError,
};

fn signer(seed: u8) -> Signer {
    Signer::from_pem("skills.example", &Signer::pem_from_seed([seed; 32])).unwrap()
}

/// The view of a log of these events, and each one's proof.
fn log(events: &[Event], signer: &Signer) -> (LogView, Vec<Inclusion>) {
    let (mut tree, size) = (Tree::default(), events.len() as u64);
    let leaves = events.iter().map(|event| serde_json::to_string(&Leaf::new(event.clone(), 0, [0; 16])).unwrap());
    let leaves: Vec<_> = (0..).zip(leaves).collect();
    for (index, leaf) in &leaves {
        for (at, hash) in tree.grow(*index, &[Leaf::hash(leaf.as_bytes())]) {
            tree.insert(at, hash);
        }
    }
    let proofs: Vec<_> =
        leaves.into_iter().map(|(index, leaf)| Inclusion { index, leaf, proof: tree.inclusion(index, size) }).collect();
    let mut view = LogView::default();
    view.checkpoint = Head { size, root: tree.root(size), time: 0, revocations: Hash::of("") }.sign(signer);
    view.revocations = Some(String::new());
    view.rotations = proofs.iter().filter(|proof| proof.leaf.contains("rotate")).cloned().collect();
    (view, proofs)
}

#[test]
fn a_release_needs_the_key_in_force_at_its_index() {
    let release: Release = serde_json::from_value(serde_json::json!({
        "registry": "skills.example", "name": "pdf", "version": "1.0.0", "owner": "acme", "size": 0, "publishedAt": 0,
        "integrity": registry_protocol::Integrity::of(b""), "contentDigest": registry_protocol::ContentDigest::of(&[]),
        "report": registry_protocol::Report::default(), "overrides": {}, "waivers": [], "attribution": {},
    }))
    .unwrap();
    let (old, new) = (signer(1), signer(2));
    let statement = release.sign(&old).statement_hash();
    let logged = Event::Release { name: release.name.clone(), version: release.version.clone(), statement };
    let (view, proofs) = log(&[logged.clone(), Event::rotation(&old, new.key(), 1), logged], &new);
    let mut state = LogState::default();
    let head = state.advance(old.key(), &view, false).unwrap();
    let admit = |key, index: usize| {
        state.admit(&head, release.sign(key), Some(&proofs[index]), &release.name, &Selector::default()).err()
    };
    assert_eq!([admit(&old, 0), admit(&new, 2)], [None, None]);
    assert_eq!([admit(&old, 2), admit(&new, 0)], [Some(VerifyError::RetiredKey), Some(VerifyError::RetiredKey)]);
}

#[test]
fn a_rotation_needs_the_old_key_its_own_index_and_a_place_in_the_log() {
    let (old, new, stranger) = (signer(1), signer(2), signer(3));
    let advance = |view: LogView| LogState::default().advance(old.key(), &view, false).err();
    let honest = Event::rotation(&old, new.key(), 0);
    assert_eq!(advance(log(std::slice::from_ref(&honest), &new).0), None);
    assert_eq!(advance(log(std::slice::from_ref(&honest), &old).0), Some(VerifyError::Checkpoint));
    assert_eq!(advance(log(&[Event::rotation(&old, new.key(), 7)], &new).0), Some(VerifyError::Rotation));
    assert_eq!(advance(log(&[Event::rotation(&stranger, new.key(), 0)], &new).0), Some(VerifyError::Checkpoint));
    assert_eq!(
        advance(log(&[honest.clone(), Event::rotation(&old, stranger.key(), 1)], &stranger).0),
        Some(VerifyError::Rotation)
    );
    let mut unlogged = log(&[], &new).0;
    unlogged.rotations = log(&[honest], &new).0.rotations;
    assert_eq!(advance(unlogged), Some(VerifyError::Rotation));
}
