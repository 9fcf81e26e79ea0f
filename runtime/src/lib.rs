//! What an agent does with skills on disk: it finds them, lists them in a prompt, reads them, runs their scripts in a
//! sandbox, and asks whether one may use a wallet. It contacts only what a run was granted, and never prints or prompts.
//!
//! Reading, running and authorizing look at the folder and the configuration again, so a skill that was edited,
//! disabled or revoked after it was listed is treated as such.
//!
//! ```no_run
//! use registry_runtime::{Options, Runtime};
//!
//! registry_runtime::init();
//! let runtime = Runtime::open(Options::from_env()?)?;
//! println!("{}", runtime.listing(8000).text);
//! let skill = runtime.find("pdf-tools")?;
//! println!("{}", runtime.view(skill, None)?.text);
//! # Ok::<(), registry_runtime::Error>(())
//! ```

mod deps;
mod grant;
mod granting;
mod needs;
mod packages;
mod prompt;
mod proxy;
mod records;
mod requested;
mod roots;
mod run;
mod runtime;
mod sandbox;
mod settings;
mod skill;
mod view;
mod wallet;
mod watch;
mod writes;

pub use deps::Step;
#[doc(hidden)]
pub use grant::reported::add_grants;
pub use grant::{Grant, Power, Refusal};
pub use granting::Standing;
pub use needs::Missing;
pub use prompt::Prompt;
pub use records::RunRecord;
pub use registry_client::{self as client, Condition, Error, ErrorKind, Result};
pub use roots::{Root, Scope};
pub use run::{Finished, RunOptions};
pub use runtime::{Options, Runtime};
pub use sandbox::{Sandbox, init};
pub use settings::config_schema;
pub use skill::{Blocked, Skill, entry_key};
pub use view::View;
pub use wallet::{Denial, Reason, WalletGrant, WalletRequest};
pub use watch::Watcher;
