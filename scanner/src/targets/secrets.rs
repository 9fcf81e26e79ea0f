//! Tells a secret from a setting by its variable's name.

use std::sync::LazyLock;

use aho_corasick::AhoCorasick;

const SECRET_WORDS: &str = "KEY KEYS APIKEY TOKEN SECRET PASSWORD PASSWD PASS PASSPHRASE CREDENTIAL CREDENTIALS AUTH COOKIE \
    AUTHKEY AUTHTOKEN COOKIES SESSION MNEMONIC PAT JWT DSN WEBHOOK";
/// A name that ends in one of these is about a secret, as `TOKEN_URL` is, and doesn't hold it.
const SETTING_ENDINGS: &str = "URL URI ID IDS PATH FILE DIR NAME NAMES TYPE HEADER TTL TIMEOUT LENGTH SIZE COUNT LIMIT MODE \
    ENABLED DISABLED HOST PORT DOMAIN ENDPOINT EXPIRY PREFIX METHOD REGION VERSION USER USERNAME EMAIL SOCK ARN ISSUER \
    AUDIENCE SCOPE SCOPES SECONDS MS BUDGET THRESHOLD RATE PROVIDER ALGORITHM STATUS ENV VAR ROOT BASE SCHEME ARGS \
    SERVICE QUEUE BUCKET TABLE STORE UID PATTERN STATE COMMAND";
/// Before `KEY`, one of these makes it an identifier, or the half of a pair that anyone may have.
const PLAIN_KEYS: &str =
    "ANON PUBLIC PUB PUBLISHABLE SITE SORT CACHE PROJECT ISSUE SPACE FOLDER PARTITION OBJECT IDEMPOTENCY";
/// These hold a secret, whatever their words suggest.
const SECRET_ENDINGS: &[&str] = &["WEBHOOK_URL", "ACCESS_KEY_ID", "WALLET_SEED", "SEED_PHRASE", "CONNECTION_STRING"];
/// The address of one of these has its password in it.
const DATABASES: &str = "DATABASE DB MONGO MONGODB POSTGRES POSTGRESQL MYSQL REDIS AMQP";

/// Whether a variable's name suggests a credential.
#[doc(hidden)]
pub fn is_secret(name: &str) -> bool {
    let is_among = |list: &str, word: &str| list.split(' ').any(|listed| listed == word);
    if name.len() > 80 || !name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_') {
        return false;
    }
    let name = name.to_ascii_uppercase();
    // Most names have none of the words, and are turned away at once.
    static ANY_WORD: LazyLock<AhoCorasick> = LazyLock::new(|| {
        let words = SECRET_WORDS.split(' ').chain(DATABASES.split(' ')).chain(SECRET_ENDINGS.iter().copied());
        AhoCorasick::new(words).expect("a few words fit")
    });
    if !ANY_WORD.is_match(&name) {
        return false;
    }
    let words: Vec<_> = name.split('_').collect();
    match words[..] {
        _ if SECRET_ENDINGS.iter().any(|ending| name.ends_with(ending)) => true,
        [.., kind, "URL" | "URI"] | [kind, "URL" | "URI", ..] if is_among(DATABASES, kind) => true,
        // Front-end tools put these into the page that everyone gets.
        ["PUBLIC", ..] | [_, "PUBLIC", ..] | [.., "SENTRY", "DSN"] if !words.contains(&"SECRET") => false,
        ["KEY" | "KEYS" | "SESSION"] => false,
        [.., last] if is_among(SETTING_ENDINGS, last) => false,
        [.., kind, "KEY"] if is_among(PLAIN_KEYS, kind) => false,
        _ => words.iter().any(|word| is_among(SECRET_WORDS, word) || word.ends_with("PASSWORD")),
    }
}

/// What version 1 of the rules took for a secret.
pub(crate) fn was_secret(name: &str) -> bool {
    const WORDS: &str = "KEY KEYS APIKEY TOKEN SECRET PASSWORD PASSWD PASS PASSPHRASE CREDENTIAL CREDENTIALS AUTH COOKIE COOKIES SESSION MNEMONIC SEED PAT JWT DSN WEBHOOK";
    let name = name.to_ascii_uppercase();
    let is_word = |word: &str| WORDS.split(' ').any(|listed| listed == word) || word.ends_with("PASSWORD");
    name != "KEY" && name.split('_').any(is_word) || name.ends_with("DATABASE_URL")
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_address_of_a_database_is_a_secret_and_its_name_is_not() {
        for name in ["DATABASE_URL", "PRIMARY_MONGODB_URI", "APP_DB_URL", "STORAGE_CONNECTION_STRING", "DB_PASSWORD"] {
            assert!(super::is_secret(name), "{name}");
        }
        for name in ["DB_NAME", "DB", "API_URL", "AUTH_SERVICE", "SESSION_STORE", "NEXT_PUBLIC_API_KEY"] {
            assert!(!super::is_secret(name), "{name}");
        }
    }
}
