//! The `rollick` command, with the native environments.

fn main() -> std::process::ExitCode {
    rollick_cli::run(std::env::args_os(), &mut rollick::NativeEnvironments).into()
}
