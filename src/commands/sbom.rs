use crate::context::{Context, Place};
use crate::output::{self, Exit};

#[derive(clap::Args)]
pub(crate) struct Args {
    #[command(flatten)]
    place: Place,
}

pub(crate) fn run(args: Args, context: &Context) -> Exit {
    let client = context.client()?;
    let project = args.place.open_to_read(&client)?;
    output::json(&project.bill_of_materials(&jiff::Timestamp::now().to_string()));
    Ok(0)
}
