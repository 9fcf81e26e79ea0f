//! A bill of materials, in CycloneDX 1.6.

use serde_json::{Value, json};

use crate::Hash;

/// One skill in it.
#[derive(Default)]
pub struct Component {
    pub name: String,
    pub version: Option<String>,
    pub owner: Option<String>,
    /// Of its archive.
    pub archive_hash: Option<Hash>,
    /// Where it can be fetched.
    pub url: Option<String>,
    /// Each gets the prefix `skill-registry:`.
    pub properties: Vec<(&'static str, String)>,
}

/// `subject` names what has the components, and `timestamp` is in RFC 3339.
pub fn document(subject: &str, timestamp: &str, components: Vec<Component>) -> Value {
    let describe = |(index, component): (usize, Component)| {
        let Component { name, version, owner, archive_hash, url, properties } = component;
        let properties =
            properties.iter().map(|(key, value)| json!({ "name": format!("skill-registry:{key}"), "value": value }));
        let mut described = json!({
            "type": "library",
            "bom-ref": format!("skill-{}", index + 1),
            "name": name,
            "version": version,
            "supplier": owner.map(|owner| json!({ "name": owner })),
            "hashes": archive_hash.map(|hash| [json!({ "alg": "SHA-256", "content": hash })]),
            "externalReferences": url.map(|url| [json!({ "type": "distribution", "url": url })]),
            "properties": Vec::from_iter(properties),
        });
        if let Some(fields) = described.as_object_mut() {
            fields.retain(|_, value| !value.is_null());
        }
        described
    };
    let components: Vec<_> = components.into_iter().enumerate().map(describe).collect();
    let references: Vec<_> = components.iter().map(|component| &component["bom-ref"]).collect();
    json!({
        "bomFormat": "CycloneDX",
        "specVersion": "1.6",
        "version": 1,
        "metadata": {
            "timestamp": timestamp,
            "tools": { "components": [{ "type": "application", "name": "skill-registry", "version": env!("CARGO_PKG_VERSION") }] },
            "component": { "type": "application", "bom-ref": "subject", "name": subject },
        },
        "dependencies": [{ "ref": "subject", "dependsOn": references }],
        "components": components,
    })
}
