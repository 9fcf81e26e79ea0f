//! The question before something that can't be undone.

use actix_web::HttpResponse;
use askama::Template;

use super::form::Form;
use super::text;
use super::visitor::Stamp;
use crate::error::Result;

#[derive(Template)]
#[template(path = "confirm.html")]
struct ConfirmPage<'a> {
    action: &'a str,
    consequences: &'a [String],
    fields: &'a [(String, String)],
    back: String,
    stamp: Stamp,
}

impl Form {
    pub(super) fn is_confirmed(&self) -> bool {
        !self.text("confirmed").is_empty()
    }

    /// Asks, and on a yes sends this form again. `action` names its target, as in "Disable alice".
    pub(super) async fn confirm(&self, action: &str, consequences: &[String]) -> Result<HttpResponse> {
        let (visitor, sent) = (&self.visitor, self.sent());
        let page = ConfirmPage {
            action,
            consequences,
            fields: &sent.fields,
            back: sent.back.unwrap_or_else(|| "/".to_owned()),
            stamp: Stamp { csrf: visitor.stamp.csrf.clone(), seen: sent.seen.unwrap_or(visitor.stamp.seen) },
        };
        visitor.page(action, &page).await
    }
}
