//! Text as a config file, and as `--set` flags.

use rollick::{Agent, NativeEnvironments, Settings};

/// A config that is accepted must read back unchanged, and set up a run or be refused.
pub fn config(input: &[u8]) {
    let Ok(text) = str::from_utf8(input) else { return };
    let settings = Settings::from_toml(text, "input").unwrap_or_else(|_| as_flags(text));
    let mut config = match settings.resolve() {
        Ok(config) => config,
        Err(error) => return assert!(error.is_bad_input(), "{error}"),
    };

    let written = config.to_toml();
    let reread = Settings::from_toml(&written, "output").and_then(|settings| settings.resolve());
    assert_eq!(reread.expect("a resolved config is valid").to_toml(), written);

    config.threads = Some(1);
    if crate::is_worth_starting(&config) {
        _ = Agent::new(config, &mut NativeEnvironments);
    }
}

/// Each line that is a valid assignment.
fn as_flags(text: &str) -> Settings {
    let mut settings = Settings::default();
    text.lines().for_each(|line| _ = settings.assign(line));
    settings
}
