//! The `registry-server` command.

mod maintenance;

use std::io::Write;
use std::net::TcpListener;
use std::process::ExitCode;

use clap::{Parser, Subcommand};
use tracing::Level;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::prelude::*;

use crate::db::reserve;
use crate::error::StartError;
use crate::jobs::Jobs;
use crate::mode::Purpose;
use crate::registry::Registry;
use crate::settings::{LogFormat, Settings};
use crate::{api, ops, serve};

/// Serves a registry of AI-agent skills. With no flags, it keeps everything in ./registry-data.
#[derive(Parser)]
#[command(name = "registry-server", version)]
struct Cli {
    #[command(flatten)]
    settings: Settings,
    #[command(subcommand)]
    command: Option<Command>,
}

#[derive(Subcommand)]
enum Command {
    /// Print the public key that clients pin
    Key,
    /// Retire the signing key for a new one, which clients follow by themselves
    RotateKey {
        /// The new key, which you then put in the old one's place [default: make one, and put it there]
        #[arg(long, value_name = "FILE")]
        new_key: Option<std::path::PathBuf>,
    },
    #[command(flatten)]
    Maintenance(maintenance::Maintenance),
    /// Print the API's OpenAPI document
    Openapi,
    /// Print a link that signs the first administrator in to the web pages, once
    AdminLink,
    /// Print every route, one on a line
    #[command(hide = true)]
    Routes,
}

/// Runs `registry-server` with the process's arguments.
pub fn main() -> ExitCode {
    let cli = Cli::parse();
    let levels = Targets::new().with_default(Level::WARN).with_target(env!("CARGO_CRATE_NAME"), Level::INFO);
    // It would print a parameter that it ignores, such as `sslpassword`, with its value.
    let levels = levels.with_target("sqlx_postgres::options::parse", Level::ERROR);
    let (log, lines) =
        (tracing_subscriber::registry().with(levels), tracing_subscriber::fmt::layer().with_writer(std::io::stderr));
    match cli.settings.operations.log_format {
        LogFormat::Text => log.with(lines).init(),
        LogFormat::Json => log.with(lines.json().flatten_event(true).with_span_list(false)).init(),
    }
    let is_json = cli.settings.operations.log_format == LogFormat::Json;
    match actix_web::rt::System::new().block_on(run(cli)) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            if is_json {
                tracing::error!("{error}")
            } else {
                eprintln!("error: {error}")
            }
            ExitCode::FAILURE
        }
    }
}

fn print(text: impl std::fmt::Display) -> Result<(), StartError> {
    // In one write, so that a reader who stops at the first line doesn't break the pipe for the rest.
    std::io::stdout().write_all(format!("{text}\n").as_bytes()).map_err(StartError::about("can't print"))
}

async fn run(Cli { settings, command }: Cli) -> Result<(), StartError> {
    match command {
        None => serve(settings).await,
        Some(Command::Maintenance(command)) => command.run(settings).await,
        Some(Command::Key) => print(Registry::open_existing(settings).await?.key().await?),
        Some(Command::RotateKey { new_key }) => {
            let (key, retired) =
                ops::log::key_rotation::rotate(&Registry::open_existing(settings).await?, new_key.as_deref()).await?;
            match retired {
                Some(old) => eprintln!(
                    "Back the new key up. The old one is in {}, which only older backups need.",
                    old.display()
                ),
                None => {
                    eprintln!("Now put the new key where each server reads --signing-key. Until then, it can't sign.")
                }
            }
            print(key)
        }
        Some(Command::AdminLink) => {
            let mut registry = Registry::open_existing(settings).await?;
            let last = ops::accounts::users::last_address(&registry).await?.and_then(|url| url.parse().ok());
            let settings = &mut registry.settings;
            settings.public_url = settings.public_url.take().or(last);
            settings.default_public_url(&settings.listen.clone())?;
            print(ops::accounts::users::admin_link(&registry).await?)
        }
        Some(Command::Routes) => {
            let lines = serve::all_routes()
                .into_iter()
                .flat_map(|(path, handlers)| handlers.into_iter().map(move |(method, _)| format!("{method} {path}")));
            print(lines.collect::<Vec<_>>().join("\n"))
        }
        Some(Command::Openapi) => print(api::openapi::document()),
    }
}

async fn serve(mut settings: Settings) -> Result<(), StartError> {
    // Bound first, or a busy port would use up the first start, whose token is shown only once.
    let (listener, address) = TcpListener::bind(&settings.listen)
        .and_then(|listener| listener.local_addr().map(|address| (listener, address)))
        .map_err(|error| {
            StartError::new(
                format!("can't listen on {}: {error}", settings.listen),
                "choose another --listen HOST:PORT",
            )
        })?;
    settings.default_public_url(&address.to_string())?;
    let (jobs, tls, admin_token) = (Jobs::new(&settings)?, settings.operations.tls()?, settings.admin_token()?);
    let registry = Registry::open(settings, Purpose::Serve).await?;
    let (is_first, first_token) = ops::accounts::users::bootstrap(&registry, admin_token).await?;
    ops::accounts::oidc::create_teams(&registry).await?;
    // On a full disk this fails and is logged, and the server still starts.
    _ = ops::accounts::users::remember_address(&registry).await;
    if registry.settings.database_url()?.is_none() {
        reserve::keep(&registry.settings.data_dir);
    }

    // Such output is collected, and read by many.
    let may_tell = registry.settings.operations.log_format == LogFormat::Text;
    let first_token = if may_tell { first_token } else { None };
    let mut banner = format!("Listening on {}://{address}\n", if tls.is_some() { "https" } else { "http" });
    if registry.mode.mirror_of().is_some() {
        banner += &format!("\nTo install through this mirror:\n\n  {}\n", registry.trust_command().await?);
    }
    let heading = match first_token {
        Some(_) => "Sign in as the administrator. The token is shown only this once:",
        None => "Sign in with:",
    };
    banner += &format!("\n{heading}\n\n  {}\n", registry.login_command(first_token.as_deref()).await?);
    banner += &where_the_client_is();
    if is_first && !may_tell {
        banner += "\n`registry-server admin-link` signs the first administrator in.\n";
    } else if is_first {
        let link = ops::accounts::users::admin_link(&registry).await?;
        banner += &format!(
            "\nTo sign in with a browser, open this within an hour. `registry-server admin-link` makes another.\n\n  {link}\n"
        );
    }
    print(banner)?;
    serve::serve(registry, jobs, listener, tls).await.map_err(StartError::about("the server stopped"))
}

fn where_the_client_is() -> String {
    let program = format!("registry{}", std::env::consts::EXE_SUFFIX);
    let path = std::env::var_os("PATH").unwrap_or_default();
    if std::env::split_paths(&path).any(|folder| folder.join(&program).is_file()) {
        return String::new();
    }
    match std::env::current_exe().map(|server| server.with_file_name(&program)) {
        Ok(client) if client.is_file() => format!("\n`registry` is not on your PATH. It is at {}\n", client.display()),
        _ => {
            let flag = if cfg!(debug_assertions) { "" } else { " --release" };
            format!(
                "\n`registry` is not on your PATH. Install a package, or run `cargo build{flag}` in the checkout.\n"
            )
        }
    }
}
