//! DSSE envelopes, which carry in-toto statements.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde::{Deserialize, Serialize};

use crate::{Hash, RegistryKey, Signer, VerifyError};

const PAYLOAD_TYPE: &str = "application/vnd.in-toto+json";

/// A signed statement in the DSSE format. Its payload can be read only by verifying it.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(rename_all = "camelCase")]
pub struct Envelope {
    payload_type: String,
    payload: String,
    signatures: Vec<EnvelopeSignature>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
struct EnvelopeSignature {
    #[serde(default)]
    keyid: String,
    sig: String,
}

/// DSSE's pre-authentication encoding: the bytes that are signed.
fn signed_bytes(payload: &[u8]) -> Vec<u8> {
    [format!("DSSEv1 {} {PAYLOAD_TYPE} {} ", PAYLOAD_TYPE.len(), payload.len()).as_bytes(), payload].concat()
}

impl Envelope {
    pub(crate) fn seal(payload: &[u8], signer: &Signer) -> Self {
        let sig = BASE64_STANDARD.encode(signer.sign(&signed_bytes(payload)));
        Self {
            payload_type: PAYLOAD_TYPE.to_owned(),
            payload: BASE64_STANDARD.encode(payload),
            signatures: vec![EnvelopeSignature { keyid: signer.key().id(), sig }],
        }
    }

    pub(crate) fn open(&self, key: &RegistryKey) -> Result<Vec<u8>, VerifyError> {
        let payload = BASE64_STANDARD.decode(&self.payload).map_err(|_| VerifyError::Signature)?;
        let message = signed_bytes(&payload);
        let is_ours = |signature: &EnvelopeSignature| {
            BASE64_STANDARD.decode(&signature.sig).is_ok_and(|bytes| key.verifies(&message, &bytes))
        };
        if self.payload_type == PAYLOAD_TYPE && self.signatures.iter().take(8).any(is_ours) {
            Ok(payload)
        } else {
            Err(VerifyError::Signature)
        }
    }

    /// The hash of the base64 payload, by which the log names the statement.
    pub fn statement_hash(&self) -> Hash {
        Hash::of(&self.payload)
    }
}
