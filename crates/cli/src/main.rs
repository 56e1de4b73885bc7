//! The `rollick` command, with the native environments.

fn main() -> std::process::ExitCode {
    let mut host = rollick_cli::Binary(rollick::NativeEnvironments);
    rollick_cli::run(std::env::args_os(), &mut host).into()
}
