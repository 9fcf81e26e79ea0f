//! The web pages. A handler parses, calls operations and renders a template; it decides nothing.

mod account;
mod assets;
mod assignments;
mod campaigns;
mod catalog;
mod collections;
mod confirm;
mod errors;
mod fleet;
mod form;
mod markdown;
mod people;
mod repeats;
mod review;
mod sign_in;
mod skill;
mod source;
mod start;
mod text;
mod upload;
mod upstreams;
mod visitor;
mod withdraw;

pub(crate) use errors::error_pages;
pub(crate) use repeats::only_once;

use crate::http::{Routes, routes};

pub(crate) fn routes() -> Routes {
    routes! {
        "/" { GET catalog::index }
        "/assets/{file}" { GET assets::serve }
        "/start" { GET start::page }
        "/start/{file}" { GET start::download }
        "/skills/{name}" { GET skill::latest, POST skill::change }
        "/skills/{name}/diff" { GET source::diff }
        "/skills/{name}/{version}" { GET skill::version }
        "/skills/{name}/{version}/appeal" { POST skill::appeal }
        "/skills/{name}/{version}/archive" { GET source::archive }
        "/skills/{name}/{version}/files/{path:.+}" { GET source::file }
        "/skills/{name}/{version}/raw/{path:.+}" { GET source::raw }
        "/skills/{name}/{version}/state" { POST withdraw::set_state }
        "/collections" { GET collections::list, POST collections::create }
        "/collections/{name}" { GET collections::show, POST collections::change }
        "/assignments" { GET assignments::page, POST assignments::change }
        "/assignments/policy" { POST assignments::set_policy }
        "/fleet" { GET fleet::machines }
        "/fleet/machines.csv" { GET fleet::machines_csv }
        "/fleet/machines/{user}/{machine}" { GET fleet::machine, POST fleet::forget }
        "/fleet/skills" { GET fleet::skills }
        "/fleet/skills.csv" { GET fleet::skills_csv }
        "/fleet/sbom.json" { GET fleet::sbom }
        "/fleet/incidents" { GET fleet::incidents::list }
        "/fleet/incidents/{name}/{version}" { GET fleet::incidents::show }
        "/fleet/incidents/{name}/{version}/evidence.json" { GET fleet::incidents::evidence }
        "/fleet/incidents/{name}/{version}/machines.csv" { GET fleet::incidents::as_csv }
        "/revocations" { POST withdraw::sweep }
        "/upload" { GET upload::form, POST upload::receive }
        "/review" { GET review::queue, POST review::acknowledge }
        "/review/{name}/{version}" { GET review::case, POST review::decide }
        "/review/{name}/{version}/waivers" { POST review::waive }
        "/review/{name}/{version}/endorsement" { POST review::endorse }
        "/upstreams" { GET upstreams::list }
        "/batches/{id}" { GET upstreams::batch, POST upstreams::decide }
        "/campaigns" { GET campaigns::page, POST campaigns::change_ban }
        "/login" { GET sign_in::form, POST sign_in::with_password }
        "/login/link/{secret}" { GET sign_in::link, POST sign_in::with_link }
        "/login/oidc" { GET sign_in::to_provider }
        "/login/oidc/callback" { GET sign_in::from_provider }
        "/login/device" { GET sign_in::device, POST sign_in::confirm_device }
        "/invitation/{secret}" { GET sign_in::invitation, POST sign_in::accept_invitation }
        "/logout" { POST sign_in::sign_out }
        "/account" { GET account::page }
        "/account/tokens" { POST account::change_tokens }
        "/account/password" { POST account::change_password }
        "/people" { GET people::page }
        "/people/users" { POST people::change_user }
        "/people/teams" { POST people::change_team }
        "/audit" { GET people::audit }
        "/audit.csv" { GET people::export_audit }
    }
}
