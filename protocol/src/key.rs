//! A registry's identity: its log name and its Ed25519 key. An author's key has the same form, and the name `author`.

use std::fmt;
use std::str::FromStr;

use base64::prelude::{BASE64_STANDARD, Engine};
use ed25519_dalek::pkcs8::spki::der::pem::LineEnding;
use ed25519_dalek::pkcs8::{DecodePrivateKey, EncodePrivateKey, KeypairBytes};
use ed25519_dalek::{Signature, Signer as _, SigningKey, VerifyingKey};

use crate::{Hash, InvalidValue};

/// The byte that stands for Ed25519 in a C2SP signed-note key.
const ED25519: u8 = 1;

/// A log name and a public key, written as a C2SP signed-note verifier key: `NAME+ID+BASE64`.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct RegistryKey {
    name: String,
    key: VerifyingKey,
}

impl RegistryKey {
    /// The log name, which stays the same when the registry moves or its key changes.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// A short form for people to compare.
    pub fn fingerprint(&self) -> String {
        format!("SHA256:{}", BASE64_STANDARD.encode(self.hash().as_bytes()).trim_end_matches('='))
    }

    pub(crate) fn id(&self) -> String {
        format!("{:08x}", self.number())
    }

    pub(crate) fn number(&self) -> u32 {
        self.hash().as_bytes()[..4].iter().fold(0, |number, byte| number << 8 | u32::from(*byte))
    }

    pub(crate) fn verifies_text(&self, text: &str, base64: &str) -> bool {
        BASE64_STANDARD.decode(base64).is_ok_and(|signature| self.verifies(text.as_bytes(), &signature))
    }

    pub(crate) fn verifies(&self, message: &[u8], signature: &[u8]) -> bool {
        Signature::from_slice(signature).is_ok_and(|signature| self.key.verify_strict(message, &signature).is_ok())
    }

    fn tagged_bytes(&self) -> Vec<u8> {
        [&[ED25519], self.key.as_bytes().as_slice()].concat()
    }

    fn hash(&self) -> Hash {
        Hash::of([self.name.as_bytes(), b"\n", &self.tagged_bytes()].concat())
    }
}

fn is_log_name(name: &str) -> bool {
    !name.is_empty() && name.bytes().all(|b| b.is_ascii_alphanumeric() || b"-._/".contains(&b))
}

impl FromStr for RegistryKey {
    type Err = InvalidValue;

    fn from_str(text: &str) -> Result<Self, InvalidValue> {
        let parse = || {
            let (name, rest) = text.trim().split_once('+')?;
            let (id, encoded) = rest.split_once('+')?;
            let bytes = BASE64_STANDARD.decode(encoded).ok()?;
            let key = VerifyingKey::try_from(bytes.strip_prefix(&[ED25519])?).ok()?;
            let key = Self { name: name.to_owned(), key };
            if !is_log_name(name) || key.id() != id {
                return None;
            }
            Some(key)
        };
        parse().ok_or_else(|| {
            InvalidValue::new(
                "key",
                text,
                "copy the whole line that `registry-server key` prints, or for an author's, `registry key show`",
            )
        })
    }
}

impl fmt::Display for RegistryKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}+{}+{}", self.name, self.id(), BASE64_STANDARD.encode(self.tagged_bytes()))
    }
}

travels_as_text!(RegistryKey);

/// The private half of a [`RegistryKey`].
pub struct Signer {
    public: RegistryKey,
    secret: SigningKey,
}

impl Signer {
    /// The PKCS#8 PEM text of the key that 32 random bytes make. It leaves the public half out, as OpenSSL 3 expects.
    pub fn pem_from_seed(seed: [u8; 32]) -> String {
        let pem = KeypairBytes { secret_key: seed, public_key: None }.to_pkcs8_pem(LineEnding::LF);
        pem.expect("32 bytes always encode").to_string()
    }

    /// Reads an Ed25519 key in PKCS#8 PEM. `log_name` may have only ASCII letters, digits and `-._/`.
    pub fn from_pem(log_name: &str, pem: &str) -> Result<Self, InvalidValue> {
        if !is_log_name(log_name) {
            return Err(InvalidValue::new("log name", log_name, "use letters, digits and - . _ /"));
        }
        let secret = SigningKey::from_pkcs8_pem(pem.trim())
            .map_err(|_| InvalidValue::new("signing key", "…", "expected an Ed25519 key in PKCS#8 PEM"))?;
        Ok(Self { public: RegistryKey { name: log_name.to_owned(), key: secret.verifying_key() }, secret })
    }

    /// The public half, which verifies what this signs.
    pub fn key(&self) -> &RegistryKey {
        &self.public
    }

    /// The signature in base64.
    pub(crate) fn sign_text(&self, text: &str) -> String {
        BASE64_STANDARD.encode(self.sign(text.as_bytes()))
    }

    pub(crate) fn sign(&self, message: &[u8]) -> [u8; 64] {
        self.secret.sign(message).to_bytes()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_key_survives_its_text_form_and_a_typo_does_not() {
        let signer = Signer::from_pem("skills.example", &Signer::pem_from_seed([7; 32])).unwrap();
        let text = signer.key().to_string();
        assert_eq!(text.parse().as_ref(), Ok(signer.key()));
        assert!(text.replacen("skills", "skill", 1).parse::<RegistryKey>().is_err());
        assert!(text[..text.len() - 4].parse::<RegistryKey>().is_err());
    }
}
