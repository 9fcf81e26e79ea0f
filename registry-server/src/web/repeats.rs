//! A reload or a double click sends a form twice. The second gets the first one's redirect, and does nothing.

use actix_web::body::MessageBody;
use actix_web::dev::{Payload, ServiceRequest, ServiceResponse};
use actix_web::http::header::{LOCATION, SET_COOKIE};
use actix_web::http::{Method, StatusCode};
use actix_web::middleware::Next;
use actix_web::web::Bytes;
use actix_web::{HttpMessage, HttpResponse};
use registry_protocol::Hash;

use super::errors::is_page;
use super::form::Form;
use super::visitor::Visitor;
use crate::error::{Error, Result};
use crate::ops::sent_forms::SentForm;

/// None for a form that is not to be remembered here. An upload is too large, and has [`upload_once`].
async fn recognise(request: &mut ServiceRequest) -> Result<Option<SentForm>> {
    let is_form = request.method() == Method::POST && request.content_type() == "application/x-www-form-urlencoded";
    if !is_form || !is_page(request.path()) || request.path() == "/login" {
        return Ok(None);
    }
    let body = request.extract::<Bytes>().await.map_err(Error::invalid)?;
    request.set_payload(Payload::from(body.clone()));
    if !url::form_urlencoded::parse(&body).any(|(name, _)| name == "form") {
        return Ok(None);
    }
    // This checks the form's origin, so another site can't have a browser given a session that it made earlier.
    let visitor = request.extract::<Visitor>().await?;
    if visitor.actor().is_err() {
        visitor.registry.throttle.attempt(visitor.address(), None)?;
    }
    SentForm::new(&[request.uri().to_string().as_bytes(), b" ", &body].concat()).map(Some)
}

fn remembered(reply: &HttpResponse) -> Option<Vec<u8>> {
    let headers = reply.headers().iter().filter(|(name, _)| [LOCATION, SET_COOKIE].contains(name));
    let headers: Vec<_> = headers.filter_map(|(name, value)| Some((name.as_str(), value.to_str().ok()?))).collect();
    serde_json::to_vec(&headers).ok().filter(|_| reply.status() == StatusCode::SEE_OTHER)
}

fn replay(remembered: &[u8]) -> Result<HttpResponse> {
    let mut reply = HttpResponse::SeeOther();
    for header in serde_json::from_slice::<Vec<(String, String)>>(remembered).map_err(Error::internal)? {
        reply.append_header(header);
    }
    Ok(reply.finish())
}

pub(crate) async fn only_once(
    mut request: ServiceRequest,
    next: Next<impl MessageBody + 'static>,
) -> Result<ServiceResponse, actix_web::Error> {
    let form = match recognise(&mut request).await {
        Ok(Some(form)) => form,
        Ok(None) => return Ok(next.call(request).await?.map_into_boxed_body()),
        Err(error) => return Ok(request.error_response(error)),
    };
    let registry = Visitor::unknown(request.request()).registry;
    // On a double click the browser drops its first request, so this goes on by itself, to its end.
    let work = actix_web::rt::spawn(async move {
        match form.begin(&registry).await.and_then(|earlier| earlier.as_deref().map(replay).transpose()) {
            Ok(None) => {}
            Ok(Some(reply)) => return Ok(request.into_response(reply)),
            Err(error) => return Ok(request.error_response(error)),
        }
        let reply = next.call(request).await.map(ServiceResponse::map_into_boxed_body);
        // It has been carried out, so its sender is told that even if this fails.
        _ = form.finish(&registry, reply.as_ref().ok().and_then(|reply| remembered(reply.response()))).await;
        reply
    });
    work.await.map_err(Error::internal)?
}

/// The same for a form with a file, once its handler has read it.
pub(super) async fn upload_once(
    form: Form,
    file: Hash,
    work: impl AsyncFnOnce(&Form) -> Result<HttpResponse> + 'static,
) -> Result<HttpResponse> {
    if form.text("form").is_empty() {
        return work(&form).await;
    }
    let content = (form.text("csrf"), form.text("form"), form.sent().fields, file);
    let sent = SentForm::new(&serde_json::to_vec(&content).map_err(Error::internal)?)?;
    let work = actix_web::rt::spawn(async move {
        if let Some(earlier) = sent.begin(&form.visitor.registry).await? {
            return replay(&earlier);
        }
        let reply = work(&form).await;
        _ = sent.finish(&form.visitor.registry, reply.as_ref().ok().and_then(remembered)).await;
        reply
    });
    work.await.map_err(Error::internal)?
}
