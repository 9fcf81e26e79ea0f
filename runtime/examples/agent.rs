//! An agent's use of skills, from its system prompt to a wallet: `cargo run --example agent -- NAME [SCRIPT]`.

use registry_runtime::{Options, RunOptions, Runtime, WalletRequest};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    registry_runtime::init();
    let runtime = Runtime::open(Options::from_env()?)?;
    print!("{}", runtime.listing(8000).text);

    // Here, the model would choose.
    let mut chosen = std::env::args().skip(1);
    let Some(name) = chosen.next() else { return Ok(()) };
    let skill = runtime.find(&name)?;
    print!("{}", runtime.instructions(&[name], 32_000).text);
    println!("tools: {}", skill.allowed_tools().map_or_else(|| "all".to_owned(), |tools| tools.join(", ")));

    if let Some(script) = chosen.next() {
        let finished =
            runtime.run(skill, &script, RunOptions::default(), &mut std::io::stdout(), &mut std::io::stderr())?;
        println!("exit code {:?}, in {:?}", finished.code, finished.sandbox);
    }

    let mut request = WalletRequest::default();
    (request.action, request.role, request.amount) = ("send".to_owned(), "agent".to_owned(), Some("1000".parse()?));
    match runtime.authorize(skill, &request) {
        Ok(()) => println!("wallet: allowed"),
        Err(denial) => println!("wallet: {denial}"),
    }
    Ok(())
}
