//! The commands that look after stored data, and what they tell the operator.

use std::path::PathBuf;
use std::time::Duration;

use bytesize::ByteSize;

use super::print;
use crate::error::StartError;
use crate::mode::Purpose;
use crate::ops::maintenance::{backup, check, gc, restore};
use crate::ops::mirror::replay::{Replayed, replay};
use crate::registry::Registry;
use crate::settings::Settings;

#[derive(clap::Subcommand)]
pub(super) enum Maintenance {
    /// Write the database and every archive to one file, also while the server runs
    Backup { file: PathBuf },
    /// Load a backup into an empty data folder or database, of either kind
    Restore {
        #[arg(required_unless_present = "bundle")]
        file: Option<PathBuf>,
        /// A full bundle from a mirror, with which to catch up on what came after the backup
        #[arg(long, value_name = "FILE")]
        bundle: Option<PathBuf>,
    },
    /// Verify every archive, signature and log hash
    Check,
    /// Delete stored objects that no version refers to
    Gc {
        /// Leave younger objects alone
        #[arg(long, value_name = "TIME", default_value = "1h", value_parser = humantime::parse_duration)]
        min_age: Duration,
        /// Count them, and delete nothing
        #[arg(long)]
        dry_run: bool,
    },
}

impl Maintenance {
    pub(super) async fn run(self, settings: Settings) -> Result<(), StartError> {
        match self {
            Self::Backup { file } => back_up(&Registry::open_existing(settings).await?, file).await,
            Self::Restore { file, bundle } => bring_back(settings, file, bundle).await,
            Self::Check => {
                let found = check::check(&Registry::open_existing(settings).await?).await?;
                for problem in &found.problems {
                    print(problem)?;
                }
                let counts = format!("{} versions and {} log entries", found.versions, found.leaves);
                match found.problems.len() {
                    0 => print(format!("No problem in {counts}")),
                    count => Err(StartError::new(
                        format!("problems in {counts}: {count}"),
                        "copy lost archives from a backup or a mirror's storage, or restore",
                    )),
                }
            }
            Self::Gc { min_age, dry_run } => {
                let sizes = gc::collect(&Registry::open_existing(settings).await?, min_age, dry_run).await?;
                let verb = if dry_run { "Would delete" } else { "Deleted" };
                print(format!("{verb} {} unused objects, of {}", sizes.len(), ByteSize(sizes.iter().sum())))
            }
        }
    }
}

async fn back_up(registry: &Registry, file: PathBuf) -> Result<(), StartError> {
    let (header, written) = backup::write(registry, &file).await?;
    print(format!("Wrote {}, at log size {}", written.display(), header.log_size))?;
    match header.signing_key {
        Some(_) => eprintln!("It holds the signing key, private skills and password hashes. Keep it secret."),
        None => eprintln!("It holds private skills and password hashes, but no signing key. Keep it secret."),
    }
    if written == file {
        return Ok(());
    }
    Err(StartError::new(
        format!("storage lacks archives, so {} was left as it was", file.display()),
        "check --storage-url; `registry-server check` names them",
    ))
}

async fn bring_back(settings: Settings, file: Option<PathBuf>, bundle: Option<PathBuf>) -> Result<(), StartError> {
    if let Some(file) = &file {
        let (header, lacking) = restore::restore(&settings, file).await?;
        print(format!("Restored {}, at log size {}", file.display(), header.log_size))?;
        eprintln!("Accounts and tokens are as they were then, so disable or revoke again any that were ended since.");
        if lacking > 0 {
            return Err(StartError::new(
                format!("the backup lacks {lacking} archives"),
                "`registry-server check` names them",
            ));
        }
        if header.is_mirror && bundle.is_none() {
            return Ok(());
        }
    }
    let Some(bundle) = bundle else {
        eprintln!(
            "To a client that has seen a longer log, this looks like a rollback, and it must run `registry trust reset URL --key KEY`. \
             Later revocations are forgotten too. To avoid both, run `registry-server restore --bundle FILE` with a full bundle \
             from a mirror, before the server starts."
        );
        return Ok(());
    };
    let registry = Registry::open_existing_for(settings, Purpose::CatchUp).await?;
    let Replayed { size, releases, hidden, closed, strangers, has_new_key } =
        replay(&registry, &bundle).await.inspect_err(|_| {
            if file.is_some() {
                eprintln!("The backup is in place. `restore --bundle FILE` alone tries the rest again.");
            }
        })?;
    print(format!("The log is at size {size}. Releases taken from the bundle: {releases}"))?;
    if hidden > 0 {
        eprintln!(
            "The bundle had only the hashes of deprecations, or of entries about skills that its mirror could not read. Changes lost: {hidden}"
        );
    }
    for name in &closed {
        eprintln!("`{name}` is now private, since the bundle doesn't list it as public.");
    }
    for owner in &strangers {
        eprintln!("The owner `{owner}` had no account in the backup, and now has a disabled one.");
    }
    if has_new_key {
        eprintln!("The key was rotated after the backup. Start the server with the newest one as --signing-key.");
    }
    Ok(())
}
