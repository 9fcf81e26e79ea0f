//! A submitted form. A handler can have its fields only after its CSRF token has been checked.

use std::fmt::Display;
use std::str::FromStr;

use actix_web::dev::Payload;
use actix_web::web::Bytes;
use actix_web::{FromRequest, HttpMessage, HttpRequest};
use futures_util::future::LocalBoxFuture;
use registry_protocol::Hash;

use super::visitor::{Visitor, local};
use crate::error::{Error, Result};

/// What a form held, for a page that sends it again. It has no password, no stamp and no confirmation.
#[derive(Clone, Default)]
pub(super) struct Sent {
    pub(super) fields: Vec<(String, String)>,
    pub(super) seen: Option<i64>,
    /// The page that it was first on.
    pub(super) back: Option<String>,
}

/// The label of a field that people type into.
pub(super) fn label_of(field: &str) -> Option<&'static str> {
    Some(match field {
        "audience" => "To",
        "collection" => "Collection",
        "policy" => "Policy",
        "code" => "Code",
        "current" => "Current password",
        "days" => "Days",
        "description" => "Description",
        "label" => "What the token is for",
        "message" => "Your message",
        "name" => "Name",
        "host" => "Host",
        "names" => "Only for these names",
        "owner" => "Owner",
        "password" => "New password",
        "prefix" => "Prefix",
        "publisher" => "User or team",
        "range" => "Range",
        "reason" => "Reason",
        "skill" => "Skill",
        "team" => "Team",
        "version" => "Version",
        _ => return None,
    })
}

pub(super) fn is_password(field: &str) -> bool {
    matches!(field, "current" | "password")
}

/// The values of several fields, or one error with a line for each that is wrong.
macro_rules! together {
    ($($name:ident = $field:expr),+ $(,)?) => {
        $(let $name = $field;)+
        let faults = [$($name.as_ref().err().map(ToString::to_string)),+];
        let ($(Ok($name),)+) = ($($name,)+) else {
            let faults: Vec<_> = faults.into_iter().flatten().collect();
            let heading = if faults.len() > 1 { "several fields are wrong\n" } else { "" };
            return Err($crate::error::Error::invalid(format!("{heading}{}", faults.join("\n"))));
        };
    };
}
pub(super) use together;

pub(super) struct Form {
    pub(super) visitor: Visitor,
    fields: Vec<(String, String)>,
}

impl FromRequest for Form {
    type Error = Error;
    type Future = LocalBoxFuture<'static, Result<Self>>;

    fn from_request(request: &HttpRequest, payload: &mut Payload) -> Self::Future {
        let (visitor, body) = (Visitor::extract(request), Bytes::from_request(request, payload));
        Box::pin(async move {
            let (visitor, body) = (visitor.await?, body.await.map_err(Error::invalid)?);
            Self::checked(visitor, url::form_urlencoded::parse(&body).into_owned().collect())
        })
    }
}

impl Form {
    pub(super) fn checked(visitor: Visitor, fields: Vec<(String, String)>) -> Result<Self> {
        let mut form = Self { visitor, fields };
        // Hashes are compared, so that the time taken says nothing about the token.
        if form.visitor.actor().is_ok() && Hash::of(form.text("csrf")) != Hash::of(&form.visitor.stamp.csrf) {
            return Err(
                Error::forbidden("that form is from another session").hint("reload its page, and send it again")
            );
        }
        let sent = form.sent();
        form.visitor.has_seen(sent.seen);
        form.visitor.request.extensions_mut().insert(sent);
        Ok(form)
    }

    pub(super) fn sent(&self) -> Sent {
        let own = self
            .fields
            .iter()
            .filter(|(name, _)| !["csrf", "form", "seen", "confirmed", "back"].contains(&name.as_str()));
        let hide = |(name, value): &(String, String)| {
            (name.clone(), if is_password(name) { String::new() } else { value.clone() })
        };
        Sent {
            fields: own.map(hide).collect(),
            seen: self.text("seen").parse().ok(),
            back: self.all("back").next().map(|path| local(path).to_owned()).or_else(|| self.visitor.referrer()),
        }
    }

    pub(super) fn all<'a>(&'a self, name: &'a str) -> impl Iterator<Item = &'a str> {
        self.fields.iter().filter(move |(field, _)| field == name).map(|(_, value)| value.as_str())
    }

    /// Empty if the field is missing.
    pub(super) fn text<'a>(&'a self, name: &'a str) -> &'a str {
        self.all(name).next().unwrap_or_default()
    }

    pub(super) fn optional<T: FromStr<Err: Display>>(&self, name: &str) -> Result<Option<T>> {
        let text = Some(self.text(name).trim()).filter(|text| !text.is_empty());
        text.map(|text| parse(name, text)).transpose()
    }

    pub(super) fn required<T: FromStr<Err: Display>>(&self, name: &str) -> Result<T> {
        self.optional(name)?.ok_or_else(|| Error::invalid(format!("{} is missing", label_of(name).unwrap_or(name))))
    }
}

/// Reads one value of the field `name`.
pub(super) fn parse<T: FromStr<Err: Display>>(name: &str, text: &str) -> Result<T> {
    text.parse().map_err(|error| Error::invalid(format!("{}: {error}", label_of(name).unwrap_or(name))))
}
