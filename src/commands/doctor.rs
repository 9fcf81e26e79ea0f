use registry_client::Check;
use registry_runtime::Runtime;
use serde_json::json;

use crate::context::Context;
use crate::output::Exit;
use crate::render;

#[derive(clap::Args)]
pub(crate) struct Args {}

pub(crate) fn run(_: Args, context: &Context) -> Exit {
    let mut options = registry_runtime::Options::default();
    options.client = context.options()?;
    let mut checks = Check::all(options.client.clone());
    let sandbox = Runtime::working_sandbox(&options);
    checks.push(Check::new(
        "sandbox",
        sandbox.map(|it| it.map_or("no script may run".to_owned(), |it| render::word(&it))),
    ));

    let row = |Check { name, result }: &Check| match result {
        Ok(detail) => json!({ "name": name, "ok": true, "detail": detail }),
        Err(error) => json!({ "name": name, "ok": false, "detail": error.message, "remedy": error.hint }),
    };
    context.show(&Vec::from_iter(checks.iter().map(row)), |_| {
        for Check { name, result } in &checks {
            match result {
                Ok(detail) => out!("ok      {name:9}{detail}"),
                Err(error) => {
                    out!("FAILED  {name:9}{}", error.message.lines().collect::<Vec<_>>().join("; "));
                    out!("{:17}{}", "", error.hint.as_deref().unwrap_or("correct that, and run this again"));
                }
            }
        }
    })?;
    Ok(u8::from(checks.iter().any(|check| check.result.is_err())))
}
