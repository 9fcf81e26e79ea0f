use registry_protocol::api::{NewToken, Scope, Token, WithLaterScopes};
use registry_protocol::{Handle, NamePattern};

use crate::context::Context;
use crate::output::Exit;
use crate::render;

#[derive(clap::Args)]
pub(crate) struct Args {
    #[command(subcommand)]
    action: Action,
}

#[derive(clap::Subcommand)]
enum Action {
    /// List your tokens
    List {
        /// As an administrator, another user's
        #[arg(long)]
        user: Option<Handle>,
    },
    /// Make a token, and print it once
    Create {
        /// What it is for
        label: String,
        /// read, publish, review or admin. Every token can read
        #[arg(long = "scope", value_name = "SCOPE", value_delimiter = ',', default_value = "read")]
        scopes: Vec<Scope>,
        /// Limit it to these names, or prefixes as in 'acme-*'
        #[arg(long = "name", value_name = "NAME", value_delimiter = ',')]
        names: Vec<NamePattern>,
        /// How long it lasts: at most 366, and no longer than the token that you use now
        #[arg(long, default_value = "90")]
        days: u32,
        /// As an administrator, make it for another user
        #[arg(long)]
        user: Option<Handle>,
    },
    /// Revoke a token, by its id
    Revoke { id: String },
}

fn expiry(token: &Token) -> String {
    token.expires_at.map_or_else(|| "never".to_owned(), render::day)
}

pub(crate) fn run(args: Args, context: &Context) -> Exit {
    let remote = context.client()?.remote()?;
    match args.action {
        Action::List { user } => context.show(&remote.tokens_in_full(user.as_ref())?, |tokens| {
            let row = |WithLaterScopes { body: token, later_scopes, .. }: &WithLaterScopes<Token>| {
                [
                    token.id.clone(),
                    render::scopes(&token.scopes, later_scopes),
                    render::list(&token.names),
                    expiry(token),
                    token.label.clone(),
                ]
            };
            render::print_table(["ID", "SCOPES", "NAMES", "EXPIRES", "LABEL"], tokens.iter().map(row));
        }),
        Action::Create { label, scopes, names, days, user } => {
            let mut wanted = NewToken::new(label, scopes);
            (wanted.names, wanted.days, wanted.user) = (names, Some(days), user);
            context.show(&remote.create_token(&wanted)?, |token| {
                say!("Token {} lasts until {}. It is not shown again:", token.id, expiry(token));
                out!("{}", token.secret.as_deref().unwrap_or_default());
            })
        }
        Action::Revoke { id } => remote.revoke_token(&id).and_then(|()| context.done(format!("Revoked {id}"))),
    }
}
