use std::path::PathBuf;

use crate::context::Context;
use crate::output::Exit;

#[derive(clap::Args)]
pub(crate) struct Args {
    #[command(subcommand)]
    action: Action,
    /// The key's file [default: author-key.pem, with your other state]
    #[arg(long, env = "REGISTRY_AUTHOR_KEY_FILE", value_name = "FILE", global = true)]
    key_file: Option<PathBuf>,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Make an Ed25519 key, and print its public half
    Generate,
    /// Print the public half of your key
    Show,
}

pub(crate) fn run(args: Args, context: &Context) -> Exit {
    let (client, file) = (context.client()?, args.key_file.as_deref());
    let path = client.author_key_path(file);
    let key = match args.action {
        Action::Generate => {
            let key = client.generate_author_key(file)?;
            say!("Saved {}. Back it up.", path.display());
            key
        }
        Action::Show => client.author_key(file)?.key().clone(),
    };
    context.show(&serde_json::json!({ "key": key, "path": path.display().to_string() }), |_| out!("{key}"))
}
