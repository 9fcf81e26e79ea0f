//! The `registry` command line.

#[macro_use]
mod output;

mod commands;
mod context;
mod render;
mod sarif;

use std::process::ExitCode;

use clap::Parser;

/// Publish, find and install AI-agent skills, verified and gated
#[derive(Parser)]
#[command(name = "registry", version, after_help = output::EXIT_CODES)]
struct Cli {
    #[command(subcommand)]
    command: commands::Command,
    #[command(flatten)]
    context: context::Context,
}

fn main() -> ExitCode {
    registry_runtime::init();
    let Cli { command, context } = Cli::parse();
    ExitCode::from(command.run(&context).unwrap_or_else(|error| {
        if context.json {
            output::json(&serde_json::json!({ "error": error }));
        }
        output::failure(&error)
    }))
}
