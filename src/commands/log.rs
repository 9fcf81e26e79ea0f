use crate::context::Context;
use crate::output::{self, Exit};
use crate::render;

#[derive(clap::Args)]
pub(crate) struct Args {
    #[command(subcommand)]
    action: Action,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Replay the log from its first leaf, and print its checkpoint
    Verify,
}

pub(crate) fn run(Args { action: Action::Verify }: Args, context: &Context) -> Exit {
    let (remote, bar) = (context.client()?.remote()?, output::progress(0, "{pos}/{len}"));
    let replayed = remote.verify_log(&mut |done, total| {
        bar.set_length(total);
        bar.set_position(done);
    });
    bar.finish_and_clear();
    context.show(&replayed?, |log| {
        for line in log.checkpoint.lines() {
            out!("{line}");
        }
        let rotations = render::count(log.keys.len() - 1, "key rotation");
        say!("The log is whole. Entries: {}, of which you may read {}; {rotations}.", log.head.size, log.readable);
    })
}
