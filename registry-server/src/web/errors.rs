//! Errors as pages. A form that was refused comes back with what was typed into it.

use actix_web::body::MessageBody;
use actix_web::dev::{ServiceRequest, ServiceResponse};
use actix_web::http::StatusCode;
use actix_web::middleware::Next;
use actix_web::{HttpMessage, HttpRequest, HttpResponse};
use askama::Template;
use registry_protocol::api::Problem;

use super::form::{Sent, is_password, label_of};
use super::text;
use super::visitor::{Stamp, Visitor, see};
use crate::error::{Error, ErrorKind, Result};
use crate::http::errors;

/// These forms are only a button in a row of a list, so there is nothing in them to correct.
const BUTTON_ACTIONS: [&str; 8] = ["unassign", "remove", "release", "role", "invite", "disable", "enable", "delete"];

#[derive(Template)]
#[template(path = "error.html")]
struct ErrorPage<'a> {
    problem: &'a Problem,
    hint: Option<&'a str>,
    /// Each field's name and value, and its label if people type it.
    fields: Vec<(&'a str, &'a str, Option<&'static str>)>,
    /// Sending a stale form again would only be refused again.
    is_stale: bool,
    is_upload: bool,
    /// The form's page.
    back: Option<String>,
    stamp: &'a Stamp,
}

impl ErrorPage<'_> {
    fn title(&self) -> &str {
        match self.back {
            _ if !self.problem.findings.is_empty() => "Not published",
            _ if self.is_stale => "This has changed",
            Some(_) => "That was not done",
            None => &self.problem.title,
        }
    }

    fn is_private_upload(&self) -> bool {
        self.fields.iter().any(|(name, ..)| *name == "private")
    }

    fn has_typed_fields(&self) -> bool {
        let is_button = self.fields.iter().any(|(name, value, _)| *name == "action" && BUTTON_ACTIONS.contains(value));
        !is_button && self.fields.iter().any(|(.., label)| label.is_some())
    }
}

/// Some names are typed in one form, and chosen from a list in another.
fn is_chosen(name: &str, value: &str) -> bool {
    matches!(value, "true" | "false") || (name == "version" && value.contains('@'))
}

async fn explain(request: &HttpRequest, error: &Error, status: StatusCode) -> Result<HttpResponse> {
    let (mut visitor, was_form) = (Visitor::unknown(request), !request.method().is_safe());
    let sent = request.extensions().get::<Sent>().cloned().unwrap_or_default();
    let back = was_form.then(|| sent.back.clone().or_else(|| visitor.referrer()).unwrap_or_else(|| "/".to_owned()));
    if status == StatusCode::UNAUTHORIZED {
        return Ok(see(&text::link("/login", &[("next", &back.unwrap_or_else(|| request.uri().to_string()))])));
    }
    // If the database is what failed, the page is shown as to a stranger.
    drop(visitor.recognise().await);
    let problem = errors::problem(error);
    visitor.stamp.seen = sent.seen.unwrap_or(visitor.stamp.seen);
    let page = ErrorPage {
        problem: &problem,
        hint: error.hint_for_a_page(),
        fields: sent
            .fields
            .iter()
            .map(|(name, value)| (name.as_str(), value.as_str(), label_of(name).filter(|_| !is_chosen(name, value))))
            .collect(),
        is_stale: error.kind == ErrorKind::Stale,
        is_upload: request.path() == "/upload",
        back,
        stamp: &visitor.stamp,
    };
    let mut reply = visitor.page(page.title(), &page).await?;
    *reply.status_mut() = status;
    Ok(reply)
}

/// Shows errors as pages, everywhere but in the API.
pub(crate) async fn error_pages(
    request: ServiceRequest,
    next: Next<impl MessageBody + 'static>,
) -> Result<ServiceResponse, actix_web::Error> {
    let reply = next.call(request).await?;
    let status = reply.status();
    let error = match reply.response().error().and_then(|error| error.as_error::<Error>()) {
        _ if !is_page(reply.request().path()) => None,
        None if status == StatusCode::METHOD_NOT_ALLOWED && reply.request().method().is_safe() => {
            Some(Error::not_found("this address only takes a form").hint("go back to the form's page"))
        }
        error => error.cloned(),
    };
    let Some(error) = error else { return Ok(reply.map_into_boxed_body()) };
    let page = explain(reply.request(), &error, status).await?;
    Ok(reply.into_response(page))
}

pub(super) fn is_page(path: &str) -> bool {
    !["/v1", "/readyz", "/metrics"].iter().any(|start| path.starts_with(start)) && !crate::adapters::answers(path)
}
