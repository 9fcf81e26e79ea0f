//! Git's objects, and the pack that carries them.

use std::collections::BTreeMap;
use std::io::{self, Write};

use aws_lc_rs::digest::{Context, SHA1_FOR_LEGACY_USE_ONLY};
use flate2::Compression;
use flate2::write::ZlibEncoder;

type Id = Vec<u8>;

#[derive(Clone, Copy)]
enum Kind {
    Commit = 1,
    Tree = 2,
    Blob = 3,
}

/// A folder's name ends with `/`, which is how git sorts it.
#[derive(Default)]
struct Folder(BTreeMap<String, Entry>);

enum Entry {
    File { id: Id, is_executable: bool },
    Folder(Folder),
}

/// A repository with one commit, while its files are added.
pub(super) struct Draft {
    root: Folder,
    /// Each as a pack has it. None if only the commit's id is wanted.
    packed: Option<BTreeMap<Id, Vec<u8>>>,
}

pub(super) struct Commit {
    /// In hexadecimal.
    pub(super) id: String,
    pub(super) pack: Vec<u8>,
}

fn sha1(parts: &[&[u8]]) -> Id {
    let mut hash = Context::new(&SHA1_FOR_LEGACY_USE_ONLY);
    for part in parts {
        hash.update(part);
    }
    hash.finish().as_ref().to_vec()
}

/// The kind and the size, seven bits to a byte, and then the deflated content.
fn packed(kind: Kind, content: &[u8]) -> io::Result<Vec<u8>> {
    let (mut head, mut rest) = (vec![(kind as u8) << 4 | (content.len() & 0xf) as u8], content.len() >> 4);
    while rest > 0 {
        let last = head.len() - 1;
        head[last] |= 0x80;
        head.push((rest & 0x7f) as u8);
        rest >>= 7;
    }
    let mut encoder = ZlibEncoder::new(head, Compression::fast());
    encoder.write_all(content)?;
    encoder.finish()
}

impl Draft {
    pub(super) fn new(with_pack: bool) -> Self {
        Self { root: Folder::default(), packed: with_pack.then(BTreeMap::new) }
    }

    fn store(&mut self, kind: Kind, content: &[u8]) -> io::Result<Id> {
        let word = ["commit", "tree", "blob"][kind as usize - 1];
        let id = sha1(&[format!("{word} {}\0", content.len()).as_bytes(), content]);
        if let Some(objects) = &mut self.packed {
            objects.insert(id.clone(), packed(kind, content)?);
        }
        Ok(id)
    }

    pub(super) fn add(&mut self, path: &str, content: &[u8], is_executable: bool) -> io::Result<()> {
        let (id, mut folder) = (self.store(Kind::Blob, content)?, &mut self.root);
        for name in path.split_inclusive('/') {
            let new = match name.ends_with('/') {
                true => Entry::Folder(Folder::default()),
                false => Entry::File { id: id.clone(), is_executable },
            };
            let Entry::Folder(inner) = folder.0.entry(name.to_owned()).or_insert(new) else { break };
            folder = inner;
        }
        Ok(())
    }

    fn tree(&mut self, folder: Folder) -> io::Result<Id> {
        let mut content = Vec::new();
        for (name, entry) in folder.0 {
            let (mode, id) = match entry {
                Entry::File { id, is_executable } => (if is_executable { "100755" } else { "100644" }, id),
                Entry::Folder(inner) => ("40000", self.tree(inner)?),
            };
            write!(content, "{mode} {}\0", name.trim_end_matches('/'))?;
            content.extend(id);
        }
        self.store(Kind::Tree, &content)
    }

    /// The same files, message and time always give the same id.
    pub(super) fn commit(mut self, message: &str, seconds: i64) -> io::Result<Commit> {
        let root = std::mem::take(&mut self.root);
        let (tree, who) = (hex::encode(self.tree(root)?), format!("Skill registry <registry@invalid> {seconds} +0000"));
        let id =
            self.store(Kind::Commit, format!("tree {tree}\nauthor {who}\ncommitter {who}\n\n{message}").as_bytes())?;
        let objects = self.packed.unwrap_or_default();
        let mut pack = [&b"PACK"[..], &2_u32.to_be_bytes(), &(objects.len() as u32).to_be_bytes()].concat();
        for object in objects.into_values() {
            pack.extend(object);
        }
        pack.extend(sha1(&[&pack]));
        Ok(Commit { id: hex::encode(id), pack })
    }
}
