//! What a sign-in provider's verified claims say of a person's groups and address.

use serde_json::Value;

use crate::error::{Error, Result};
use crate::settings::Oidc;

pub(super) struct Claims<'a> {
    pub(super) values: &'a Value,
    pub(super) oidc: &'a Oidc,
}

impl Claims<'_> {
    pub(super) fn is_in(&self, group: &str) -> bool {
        let groups = &self.values[&self.oidc.oidc_groups_claim];
        groups == group || groups.as_array().is_some_and(|groups| groups.iter().any(|member| member == group))
    }

    /// Entra sends a pointer, or only a flag, in place of more than 200 groups.
    pub(super) fn are_groups_left_out(&self) -> bool {
        let claim = &self.oidc.oidc_groups_claim;
        self.values[claim].is_null()
            && (self.values["_claim_names"][claim].is_string() || is_true(&self.values["hasgroups"]))
    }

    /// Entra has no `email_verified`. It sends `xms_edov` if it is asked to.
    pub(super) fn has_verified_address(&self) -> bool {
        self.values["email"].is_string()
            && (is_true(&self.values["email_verified"]) || is_true(&self.values["xms_edov"]))
    }

    /// Checks the groups and domains that the operator requires.
    pub(super) fn check_admitted(&self) -> Result<()> {
        let Oidc { oidc_require_group: groups, oidc_require_domain: domains, .. } = self.oidc;
        if !groups.is_empty() && !groups.iter().any(|group| self.is_in(group)) {
            if self.are_groups_left_out() {
                return Err(Error::forbidden("you are in too many groups for your provider to list them")
                    .hint("ask an administrator to have it send only the groups that are assigned to this registry"));
            }
            return Err(
                Error::forbidden("you are in none of the groups that may sign in here").hint("ask an administrator")
            );
        }
        if domains.is_empty() {
            return Ok(());
        }
        let domain = self.values["email"].as_str().and_then(|address| address.rsplit_once('@')).map_or("", |it| it.1);
        if !domains.iter().any(|allowed| allowed.eq_ignore_ascii_case(domain)) {
            return Err(Error::forbidden("your email address is at none of the domains that may sign in here")
                .hint("sign in with your work account"));
        }
        if !self.has_verified_address() {
            return Err(Error::forbidden("your provider has not verified your email address").hint("verify it there"));
        }
        Ok(())
    }
}

/// Some providers send a flag as text.
fn is_true(flag: &Value) -> bool {
    *flag == true || *flag == "true" || *flag == "1"
}
