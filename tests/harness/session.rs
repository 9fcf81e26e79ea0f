use reqwest::Method;
use reqwest::blocking::{RequestBuilder, Response};

use super::Server;

pub(crate) const PASSWORD: &str = "correct horse battery";

/// What a browser keeps, for tests that need no real one.
pub(crate) struct Session<'a> {
    server: &'a Server,
    pub(crate) cookie: String,
    pub(crate) csrf: String,
}

impl<'a> Session<'a> {
    pub(crate) fn none(server: &'a Server) -> Self {
        Self { server, cookie: String::new(), csrf: String::new() }
    }

    /// Sets an existing user's password by invitation, which signs them in.
    pub(crate) fn of(server: &'a Server, name: &str) -> Self {
        Self::from_reply(server, &Self::none(server).post(&server.invitation(name), &[("password", PASSWORD)]))
    }

    pub(crate) fn from_reply(server: &'a Server, reply: &Response) -> Self {
        let mut cookies = reply.headers().get_all("set-cookie").iter().map(|cookie| cookie.to_str().unwrap());
        let cookie = cookies.find(|cookie| cookie.contains("session=")).expect("a session").split(';').next().unwrap();
        let session = Self { server, cookie: cookie.to_owned(), csrf: String::new() };
        let page = session.page("/account");
        Self { csrf: page.split(r#"name="csrf" value=""#).nth(1).unwrap()[..64].to_owned(), ..session }
    }

    pub(crate) fn request(&self, method: Method, path: &str) -> RequestBuilder {
        self.server.request(method, path).header("cookie", &self.cookie)
    }

    pub(crate) fn get(&self, path: &str) -> Response {
        self.request(Method::GET, path).send().unwrap()
    }

    #[track_caller]
    pub(crate) fn page(&self, path: &str) -> String {
        let reply = self.get(path);
        assert_eq!(reply.status(), 200, "{path}");
        reply.text().unwrap()
    }

    pub(crate) fn post(&self, path: &str, fields: &[(&str, &str)]) -> Response {
        self.request(Method::POST, path).form(&[fields, &[("csrf", &self.csrf)]].concat()).send().unwrap()
    }
}
