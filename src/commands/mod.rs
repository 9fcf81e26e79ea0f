//! A file for each command, after the files that several commands share.

mod campaign;
mod changes;
mod machine;
mod roots;
mod sources;
mod uploads;

use crate::context::Context;
use crate::output::Exit;

macro_rules! commands {
    ($($(#[$about:meta])+ $variant:ident $module:ident,)+) => {
        #[derive(clap::Subcommand)]
        pub(crate) enum Command {
            $($(#[$about])+ $variant($module::Args),)+
        }

        impl Command {
            pub(crate) fn run(self, context: &Context) -> Exit {
                match self {
                    $(Self::$variant(args) => $module::run(args, context),)+
                }
            }
        }
    };
}

mod adopt;
mod approve;
mod assign;
mod assignments;
mod audit;
mod browse;
mod collection;
mod completions;
mod deprecate;
mod deps;
mod diff;
mod disable;
mod discover;
mod doctor;
mod enable;
mod fleet;
mod follow;
mod grant;
mod hook;
mod init;
mod mcp;
mod own;
mod path;
mod permissions;
mod policy;
mod prompt;
mod run;
mod runs;
mod sbom;
mod setup;
mod sync;
mod ui;
mod unassign;
mod view;
mod wallet;

mod import;
mod info;
mod install;
mod key;
mod list;
mod log;
mod login;
mod logout;
mod mirror;
mod new;
mod outdated;
mod owner;
mod pack;
mod publish;
mod publisher;
mod remove;
mod rename;
mod review;
mod revoke;
mod rules;
mod scan;
mod search;
mod tag;
mod team;
mod token;
mod trust;
mod unyank;
mod update;
mod upstream;
mod user;
mod verify;
mod whoami;
mod yank;

commands! {
    /// Sign in to a registry, through a browser or with a token; with --key, also trust it
    Login login,
    /// Forget a registry's token
    Logout logout,
    /// Show who you are signed in as
    Whoami whoami,
    /// Choose the registries that skills may come from
    Trust trust,
    /// Have your agents get assigned skills, and check each skill before they use it
    Setup setup,
    /// Install what is assigned, update projects, and take out what is revoked, denied or disabled
    Sync sync,
    /// Show what waits for your approval, and approve it
    Approve approve,
    /// Check trust, sign-in, clock, hooks, service and sandbox
    Doctor doctor,
    /// Answer an agent that is about to use a skill; its event is on stdin
    Hook hook,
    /// Start a project from a collection
    Init init,
    /// Install a collection, and have `sync` keep this project in step with it
    Follow follow,
    /// Start a skill
    New new,
    /// Check skills as a registry would, offline
    Scan scan,
    /// List the scanner's rules
    Rules rules,
    /// Write a skill's canonical zip
    Pack pack,
    /// Publish a skill, a tree of skills, a zip or a tar.gz
    Publish publish,
    /// Copy skills from a git repository or another registry, to be held for review
    Import import,
    /// Follow outside sources, and bring their changes
    Upstream upstream,
    /// List, move or remove a skill's tags
    Tag tag,
    /// Make ranges and tags skip a version; lockfiles keep working
    Yank yank,
    /// Undo a yank
    Unyank unyank,
    /// Tell a skill's users to move on
    Deprecate deprecate,
    /// Give a skill a new name; the old one stays reserved, and keeps working
    Rename rename,
    /// Stop a version from ever being installed, and have `audit` find its copies
    Revoke revoke,
    /// Make or show your own signing key, for `publish --sign`
    Key key,
    /// Choose the CI workflows that may publish a skill with no stored token
    Publisher publisher,
    /// Find skills
    Search search,
    /// Pick a skill from a catalog in the terminal, and install or toggle it there
    Browse browse,
    /// Manage this machine's skills on a page in your browser
    Ui ui,
    /// Show a skill, what it can do, and its versions
    Info info,
    /// List, show or curate sets of skills
    Collection collection,
    /// Give a collection to everyone, a team or a user
    Assign assign,
    /// Take an assignment back
    Unassign unassign,
    /// List your assignments, or as an administrator, all of them
    Assignments assignments,
    /// Show the policies in force here, or set the one that the registry serves
    Policy policy,
    /// See which machines have which skills
    Fleet fleet,
    /// Show what changed between two versions
    Diff diff,
    /// Install skills, or with no name, everything in skills.lock
    #[command(visible_alias = "add")]
    Install install,
    /// Take over skills whose files match a signed release, and submit the others for review
    Adopt adopt,
    /// Apply every update that gains nothing, and report the others
    Update update,
    /// List the skills that have a newer version
    Outdated outdated,
    /// List the installed skills
    List list,
    /// Print what is installed here, in CycloneDX
    Sbom sbom,
    /// Check installed files against their signed releases, offline
    Verify verify,
    /// List installed skills that are revoked or yanked
    Audit audit,
    /// Check a registry's whole log
    Log log,
    /// Carry skills across an air gap in bundles, and look after a mirror
    Mirror mirror,
    /// Remove installed skills
    Remove remove,
    /// List the skills that an agent finds from here, with their sources
    Discover discover,
    /// Print the folders that are searched for skills, in order
    Path path,
    /// Let agents use a skill again
    Enable enable,
    /// Keep a skill from being listed, read or run
    Disable disable,
    /// Print skills for a model's prompt
    Prompt prompt,
    /// Print a skill or one of its files, and what it lacks
    View view,
    /// Print a skill's install steps, and run them once you approve
    Deps deps,
    /// Run a skill's script, in a sandbox unless the skill is your own
    Run run,
    /// Let a skill's scripts reach hosts, secrets, folders and packages from the sandbox
    Grant grant,
    /// List the scripts that were run, with the hosts that they reached and what they were refused
    Runs runs,
    /// Mark a skill's folder as your own work, so that it runs outside the sandbox
    Own own,
    /// Show what a skill requests, beside what it is granted and was last refused
    Permissions permissions,
    /// Grant, revoke or check a skill's use of a wallet
    Wallet wallet,
    /// Serve skills to an agent, by MCP on stdin and stdout
    Mcp mcp,
    /// Decide on held and flagged versions, or ask for a second look
    Review review,
    /// Search the stored versions by host, secret, rule or passage, and ban hosts
    Campaign campaign,
    /// Invite users, set their roles, or disable them
    User user,
    /// Manage teams, their members and their prefixes
    Team team,
    /// Make, list or revoke tokens
    Token token,
    /// Show or change who owns a skill, and who can read it
    Owner owner,
    /// Print a shell's completion script
    Completions completions,
}
