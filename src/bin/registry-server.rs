//! The `registry-server` program.

fn main() -> std::process::ExitCode {
    registry_server::main()
}
