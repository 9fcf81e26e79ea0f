//! A submitted form. A handler can have its fields only after its CSRF token has been checked.

use std::fmt::Display;
use std::str::FromStr;

use actix_web::dev::Payload;
use actix_web::web::Bytes;
use actix_web::{FromRequest, HttpRequest};
use futures_util::future::LocalBoxFuture;
use registry_protocol::Hash;

use super::visitor::Visitor;
use crate::error::{Error, Result};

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
        let form = Self { visitor, fields };
        // Hashes are compared, so that the time taken says nothing about the token.
        if form.visitor.actor().is_ok() && Hash::of(form.text("csrf")) != Hash::of(&form.visitor.csrf) {
            return Err(
                Error::forbidden("that form is from another session").hint("reload its page, and send it again")
            );
        }
        Ok(form)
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
        text.map(|text| text.parse().map_err(|error| Error::invalid(format!("{name}: {error}")))).transpose()
    }

    pub(super) fn required<T: FromStr<Err: Display>>(&self, name: &str) -> Result<T> {
        self.optional(name)?.ok_or_else(|| Error::invalid(format!("the {name} is missing")))
    }
}
