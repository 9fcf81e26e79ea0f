use reqwest::Method;
use reqwest::blocking::multipart::{Form, Part};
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

    /// The first form that is posted to `action`, as the page at `path` has it now.
    #[track_caller]
    pub(crate) fn open_form(&self, path: &str, action: &str) -> OpenForm<'_> {
        OpenForm::on(self, &self.page(path), action)
    }

    /// The page that a form's reply leads to, with the cookies that the reply set.
    #[track_caller]
    pub(crate) fn follow(&self, reply: &Response) -> String {
        assert_eq!(reply.status(), 303);
        let set =
            reply.headers().get_all("set-cookie").iter().map(|it| it.to_str().unwrap().split(';').next().unwrap());
        let cookies = set.chain([self.cookie.as_str()]).collect::<Vec<_>>().join("; ");
        let request = self.server.request(Method::GET, reply.headers()["location"].to_str().unwrap());
        request.header("cookie", cookies).send().unwrap().text().unwrap()
    }

    /// Sends the upload form, with a skill that has only this `SKILL.md`.
    pub(crate) fn upload(&self, fields: &[(&str, &str)], manifest: &str) -> Response {
        let mut form = Form::new().text("csrf", self.csrf.clone());
        for (name, value) in fields {
            form = form.text((*name).to_owned(), (*value).to_owned());
        }
        let archive = Part::bytes(super::zip_of(&[("SKILL.md", manifest)]));
        self.request(Method::POST, "/upload").multipart(form.part("archive", archive)).send().unwrap()
    }

    pub(crate) fn post(&self, path: &str, fields: &[(&str, &str)]) -> Response {
        self.request(Method::POST, path).form(&[fields, &[("csrf", &self.csrf)]].concat()).send().unwrap()
    }
}

/// A form in a tab that stays open.
pub(crate) struct OpenForm<'a> {
    session: &'a Session<'a>,
    action: String,
    hidden: Vec<(String, String)>,
}

impl<'a> OpenForm<'a> {
    /// A form with no address of its own is sent to `action` too.
    #[track_caller]
    pub(crate) fn on(session: &'a Session<'a>, page: &str, action: &str) -> Self {
        let is_it = |form: &&str| {
            let tag = form.split('>').next().unwrap();
            tag.contains(r#"method="post""#)
                && (tag.contains(&format!(r#"action="{action}""#)) || !tag.contains("action="))
        };
        let form = page.split("<form").find(is_it).expect(page).split("</form>").next().unwrap();
        let field = |input: &str| {
            let parts: Vec<_> = input.split('"').collect();
            (parts[0].to_owned(), parts[2].to_owned())
        };
        let hidden = form.split(r#"<input type="hidden" name=""#).skip(1).map(field).collect();
        Self { session, action: action.to_owned(), hidden }
    }

    /// `typed` comes first, and so wins over a hidden field.
    pub(crate) fn send(&self, typed: &[(&str, &str)]) -> Response {
        let fields = typed.iter().copied().chain(self.hidden.iter().map(|(name, value)| (&**name, &**value)));
        self.session.request(Method::POST, &self.action).form(&fields.collect::<Vec<_>>()).send().unwrap()
    }

    /// Sends it, and gives the page that says no with this status.
    #[track_caller]
    pub(crate) fn stops(&self, typed: &[(&str, &str)], status: u16) -> String {
        let reply = self.send(typed);
        let (got, page) = (reply.status(), reply.text().unwrap());
        assert_eq!(got, status, "{page}");
        page
    }
}

/// Checks that a page has every one of `parts`.
#[track_caller]
pub(crate) fn shows(page: &str, parts: &[&str]) {
    for part in parts {
        assert!(page.contains(part), "`{part}` is not in {page}");
    }
}
