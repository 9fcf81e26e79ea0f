//! The RFC 6962 tree over the leaves. Its hashes are stored by position, in the order of Go's `sumdb/tlog`.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};

use tlog_tiles::{Hash as Node, HashReader};

use super::Head;
use crate::Hash;

/// No log is this long. Refusing larger sizes keeps the tree's arithmetic from overflowing.
pub(super) const MOST_LEAVES: u64 = 1 << 48;

/// Some of a tree's stored hashes.
///
/// Which hashes an answer needs depends only on the sizes asked about. So ask once, [`insert`](Self::insert) what is
/// [`missing`](Self::missing), and ask again. Only an answer that leaves nothing missing is right.
#[derive(Debug, Clone, Default)]
pub struct Tree {
    hashes: BTreeMap<u64, Hash>,
    asked: RefCell<BTreeSet<u64>>,
}

struct Reader<'a>(&'a Tree);

impl HashReader for Reader<'_> {
    fn read_hashes(&self, positions: &[u64]) -> Result<Vec<Node>, tlog_tiles::Error> {
        self.0.asked.borrow_mut().extend(positions);
        Ok(positions.iter().map(|at| self.0.hashes.get(at).map_or(Node([0; 32]), node)).collect())
    }
}

fn node(hash: &Hash) -> Node {
    Node(*hash.as_bytes())
}

fn hashes(nodes: Result<Vec<Node>, tlog_tiles::Error>) -> Vec<Hash> {
    nodes.unwrap_or_default().into_iter().map(|node| Hash::from_bytes(node.0)).collect()
}

impl Tree {
    /// The positions that the answers so far needed, and that have not been inserted.
    pub fn missing(&self) -> Vec<u64> {
        self.asked.borrow().iter().copied().filter(|at| !self.hashes.contains_key(at)).collect()
    }

    /// Supplies the stored hash at `position`.
    pub fn insert(&mut self, position: u64, hash: Hash) {
        self.hashes.insert(position, hash);
    }

    /// The hashes to store, with their positions, when `leaves` are appended from index `first` on.
    pub fn grow(&self, first: u64, leaves: &[Hash]) -> Vec<(u64, Hash)> {
        let (mut grown, mut added) = (self.clone(), Vec::new());
        for (index, leaf) in (first..).zip(leaves) {
            let new = grown.grow_one(index, *leaf);
            grown.hashes.extend(new.iter().copied());
            added.extend(new);
        }
        self.asked.borrow_mut().extend(grown.missing());
        added
    }

    fn grow_one(&self, index: u64, leaf: Hash) -> Vec<(u64, Hash)> {
        let new = hashes(tlog_tiles::stored_hashes_for_record_hash(index, node(&leaf), &Reader(self)));
        (tlog_tiles::stored_hash_index(0, index)..).zip(new).collect()
    }

    /// The root hash of the first `size` leaves.
    pub fn root(&self, size: u64) -> Hash {
        Hash::from_bytes(tlog_tiles::tree_hash(size, &Reader(self)).expect("the reader never fails").0)
    }

    /// The audit path of the leaf at `index`, in the tree of `size` leaves. Empty unless the leaf is within the size.
    pub fn inclusion(&self, index: u64, size: u64) -> Vec<Hash> {
        hashes(tlog_tiles::prove_record(size, index, &Reader(self)))
    }

    /// The proof that the tree of `size` leaves extends that of `old`. Empty unless `old` is between 0 and `size`.
    pub fn consistency(&self, old: u64, size: u64) -> Vec<Hash> {
        hashes(tlog_tiles::prove_tree(size, old, &Reader(self)))
    }
}

pub(super) fn includes(head: &Head, index: u64, leaf: Hash, proof: &[Hash]) -> bool {
    let proof = proof.iter().map(node).collect();
    tlog_tiles::check_record(&proof, head.size, node(&head.root), index, node(&leaf)).is_ok()
}

pub(super) fn extends(new: &Head, old: &Head, proof: &[Hash]) -> bool {
    let proof = proof.iter().map(node).collect();
    old.size == 0 || tlog_tiles::check_tree(&proof, new.size, node(&new.root), old.size, node(&old.root)).is_ok()
}

/// Rebuilds a tree from its leaves in order, keeping only its right edge.
#[derive(Debug, Clone, Default)]
pub struct Replay {
    /// The root of each complete subtree, largest first.
    edge: Vec<Node>,
    size: u64,
}

impl Replay {
    /// Appends the leaf with this hash.
    pub fn push(&mut self, leaf: Hash) {
        let joined = self.edge.drain(self.edge.len() - self.size.trailing_ones() as usize..);
        let top = joined.rev().fold(node(&leaf), |right, left| tlog_tiles::node_hash(left, right));
        self.edge.push(top);
        self.size += 1;
    }

    /// How many leaves it has been given.
    pub fn size(&self) -> u64 {
        self.size
    }

    /// Whether these are exactly the leaves that `head` was signed over.
    pub fn matches(&self, head: &Head) -> bool {
        let root = self.edge.iter().copied().rev().reduce(|right, left| tlog_tiles::node_hash(left, right));
        self.size == head.size
            && root.map_or_else(|| Tree::default().root(0), |root| Hash::from_bytes(root.0)) == head.root
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_proof_verifies_and_reads_a_logarithmic_number_of_hashes() {
        let (mut tree, mut replay, mut heads) = (Tree::default(), Replay::default(), Vec::new());
        for size in 1..=70u64 {
            let leaf = Hash::of(size.to_string());
            tree.hashes.extend(tree.grow(size - 1, &[leaf]));
            replay.push(leaf);
            let head = Head { size, root: tree.root(size), time: 0, revocations: leaf };
            assert!(replay.matches(&head) && replay.edge.len() == size.count_ones() as usize);
            heads.push(head);
            for (index, old) in (0..).zip(&heads) {
                let proof = tree.inclusion(index, size);
                assert!(includes(&head, index, old.revocations, &proof));
                assert!(!includes(&head, index, Hash::of("other"), &proof));
                let proof = tree.consistency(old.size, size);
                assert!(extends(&head, old, &proof));
                assert!(!extends(&head, &Head { root: Hash::of("other"), ..*old }, &proof));
            }
        }
        assert!(tree.missing().is_empty());

        let empty = Tree::default();
        empty.inclusion(123_456, 999_999_999);
        assert!((1..=60).contains(&empty.missing().len()));
    }
}
