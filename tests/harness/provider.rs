use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use serde_json::{Value, json};

use super::User;

/// An OpenID Connect issuer that hands out whatever token is in the file `token` of `keys`, and the claims in
/// `user-info` there.
pub(crate) struct Provider {
    pub(crate) url: String,
    pub(crate) keys: User,
}

impl Provider {
    pub(crate) fn start() -> Self {
        let (keys, listener) = (User::new(), tiny_http::Server::http("127.0.0.1:0").unwrap());
        let provider = Self { url: format!("http://{}", listener.server_addr()), keys };
        provider.openssl("genrsa -out real.pem 2048");
        provider.openssl("genrsa -out other.pem 2048");
        let modulus = String::from_utf8(provider.openssl("rsa -in real.pem -noout -modulus")).unwrap();
        let digits = modulus.trim().strip_prefix("Modulus=").unwrap();
        let bytes: Vec<_> =
            (0..digits.len()).step_by(2).map(|at| u8::from_str_radix(&digits[at..at + 2], 16).unwrap()).collect();
        let key = json!({ "kty": "RSA", "alg": "RS256", "use": "sig", "kid": "1", "e": "AQAB", "n": BASE64_URL_SAFE_NO_PAD.encode(bytes) });
        let (url, token) = (provider.url.clone(), provider.keys.path("token"));
        std::thread::spawn(move || {
            for request in listener.incoming_requests() {
                // It also plays a GitLab below a path.
                let below = request.url().strip_prefix("/gitlab");
                let url = if below.is_some() { format!("{url}/gitlab") } else { url.clone() };
                let reply = match below.unwrap_or(request.url()) {
                    "/.well-known/openid-configuration" => json!({
                        "issuer": url, "jwks_uri": format!("{url}/keys"),
                        "authorization_endpoint": format!("{url}/authorize"), "token_endpoint": format!("{url}/token"),
                        "userinfo_endpoint": format!("{url}/user-info"),
                        "response_types_supported": ["code"], "subject_types_supported": ["public"],
                        "id_token_signing_alg_values_supported": ["RS256"],
                    }),
                    "/token" => json!({
                        "access_token": "unused", "token_type": "bearer", "id_token": std::fs::read_to_string(&token).unwrap(),
                    }),
                    "/user-info" => std::fs::read(token.with_file_name("user-info"))
                        .map_or_else(|_| json!({ "sub": "job" }), |claims| serde_json::from_slice(&claims).unwrap()),
                    "/keys" => json!({ "keys": [key] }),
                    "/job?api-version=2.0&audience=skills" => {
                        json!({ "value": std::fs::read_to_string(&token).unwrap() })
                    }
                    _ => Value::Null,
                };
                let kind = tiny_http::Header::from_bytes("content-type", "application/json").unwrap();
                drop(request.respond(tiny_http::Response::from_data(reply.to_string()).with_header(kind)));
            }
        });
        provider
    }

    fn openssl(&self, line: &str) -> Vec<u8> {
        let output = self.keys.program("openssl").args(line.split(' ')).output().unwrap();
        assert!(output.status.success(), "{line}");
        output.stdout
    }

    pub(crate) fn token(&self, key: &str, parts: &[&Value]) -> String {
        let mut claims =
            json!({ "iss": self.url, "aud": "skills", "sub": "job", "iat": 1_700_000_000, "exp": 9_000_000_000u64 });
        for (name, value) in parts.iter().flat_map(|part| part.as_object().unwrap()) {
            claims[name] = value.clone();
        }
        let signed = [json!({ "alg": "RS256", "kid": "1", "typ": "JWT" }), claims]
            .map(|part| BASE64_URL_SAFE_NO_PAD.encode(part.to_string()))
            .join(".");
        self.keys.write("signed", &signed);
        format!("{signed}.{}", BASE64_URL_SAFE_NO_PAD.encode(self.openssl(&format!("dgst -sha256 -sign {key} signed"))))
    }
}
