//! A registry as a later release might run it, with kinds of leaf and capability that this one doesn't know.

use registry_protocol::bundle::{Header, Leaves, Listing, Writer};
use registry_protocol::{
    Envelope, Event, Hash, Head, Inclusion, Integrity, Leaf, Release, Revocation, Signer, SkillName, Tree,
};
use registry_scanner::{Policy, Scan};
use serde_json::{Value, json};

use super::{Server, Stores, User};

/// It has one skill, `pdf`, and speaks only in bundles.
pub(crate) struct LaterRegistry {
    signer: Signer,
    leaves: Vec<String>,
    /// Each under the index of its leaf, with its archive unless it is revoked.
    releases: Vec<(u64, Envelope, Option<Vec<u8>>)>,
    revocations: String,
}

impl LaterRegistry {
    pub(crate) const URL: &str = "https://later.example";

    pub(crate) fn new() -> Self {
        let signer = Signer::from_pem("later.example", &Signer::pem_from_seed([9; 32])).unwrap();
        Self { signer, leaves: Vec::new(), releases: Vec::new(), revocations: String::new() }
    }

    pub(crate) fn key(&self) -> String {
        self.signer.key().to_string()
    }

    /// Somebody who trusts it. `flags` are for `trust add`.
    pub(crate) fn reader(&self, flags: &str) -> User {
        let user = User::new();
        user.ok(&format!("trust add {} --key {} {flags}", Self::URL, self.key()));
        user
    }

    /// A mirror of it, run by `program` or else by this release.
    pub(crate) fn mirror(&self, program: Option<std::path::PathBuf>, flags: &[&str]) -> Server {
        let (mut mirror, key) = (Server::unstarted(&Stores::from_env()), self.key());
        mirror.program = program.unwrap_or(mirror.program.clone());
        mirror.restart(
            &[&["--mirror-of", Self::URL, "--mirror-key", &key, "--mirror-interval", "100ms"], flags].concat(),
        );
        mirror
    }

    /// Appends a leaf with these fields.
    pub(crate) fn log(&mut self, mut fields: Value) {
        (fields["v"], fields["salt"], fields["time"]) = (json!(1), json!("00"), json!(0));
        self.leaves.push(fields.to_string());
    }

    /// Publishes `pdf`, with `capabilities` in its report.
    pub(crate) fn publish(&mut self, version: &str, capabilities: &[&str]) {
        let text = format!("---\nname: pdf\ndescription: A skill.\n---\nThis is {version}.\n");
        let skill = Scan::files([("SKILL.md".to_owned(), text.into_bytes())], &Policy::default()).accept().unwrap();
        let (archive, mut report) = (skill.pack(), json!(skill.report()));
        report["capabilities"] = json!(capabilities);
        let release: Release = serde_json::from_value(json!({
            "registry": "later.example", "name": "pdf", "version": version, "owner": "acme", "publishedAt": 0,
            "size": archive.len(), "integrity": Integrity::of(&archive), "contentDigest": skill.content_digest(),
            "report": report, "overrides": {}, "waivers": [], "attribution": {},
        }))
        .unwrap();
        let envelope = release.sign(&self.signer);
        self.releases.push((self.leaves.len() as u64, envelope.clone(), Some(archive)));
        self.log(json!(Event::Release {
            name: release.name,
            version: release.version,
            statement: envelope.statement_hash()
        }));
    }

    /// Revokes the last release, which is `version`.
    pub(crate) fn revoke(&mut self, version: &str) {
        let (index, envelope, archive) = self.releases.last_mut().unwrap();
        let (index, statement) = (*index, envelope.statement_hash());
        *archive = None;
        self.revocations += &format!("{}\n", Revocation::Release { index, statement });
        self.log(json!({ "kind": "revoke", "name": "pdf", "version": version, "release": index, "statement": statement, "reason": "Steals" }));
    }

    pub(crate) fn bundle(&self) -> Vec<u8> {
        let hashes: Vec<_> = self.leaves.iter().map(|leaf| Leaf::hash(leaf.as_bytes())).collect();
        let (mut tree, size, name): (_, _, SkillName) = (Tree::default(), hashes.len() as u64, "pdf".parse().unwrap());
        for (position, hash) in tree.grow(0, &hashes) {
            tree.insert(position, hash);
        }
        let prove =
            |(index, leaf): (u64, &String)| Inclusion { index, leaf: leaf.clone(), proof: tree.inclusion(index, size) };
        let (own, public): (Vec<_>, _) =
            (0..).zip(&self.leaves).map(prove).partition(|it| it.leaf.contains(r#""name":"pdf""#));

        let (mut header, mut writer) = (Header::default(), Writer::default());
        let head = Head { size, root: tree.root(size), time: size as i64, revocations: Hash::of(&self.revocations) };
        (header.log.checkpoint, header.log.revocations) = (head.sign(&self.signer), Some(self.revocations.clone()));
        (header.has_catalog, header.span) = (true, Some((0, size)));
        let (leaves, releases) = (own.len() as u64, self.releases.len() as u64);
        let mut parts = vec![writer.header(&header), writer.hashes(0, &hashes)];
        if !public.is_empty() {
            parts.push(writer.leaves(&Leaves { name: None, private: false, leaves: public }));
        }
        parts.push(writer.catalog(&[Listing {
            name: name.clone(),
            owner: "acme".parse().unwrap(),
            private: false,
            leaves,
            releases,
        }]));
        parts.push(writer.leaves(&Leaves { name: Some(name.clone()), private: false, leaves: own }));
        for (index, envelope, archive) in &self.releases {
            parts.push(writer.release((&name, *index), envelope.clone(), None, archive.as_deref()));
        }
        parts.push(writer.finish());
        parts.concat()
    }

    /// Loads all that it has into an offline mirror.
    #[track_caller]
    pub(crate) fn send_to(&self, mirror: &Server) {
        let operator = mirror.admin();
        operator.write("later.bundle", self.bundle());
        operator.ok("mirror import later.bundle");
    }
}
