//! Configs as people write them, and the errors that they get.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use rollick::config::parse_count;
use rollick::{Config, Design, NativeEnvironments, Recipe, Result, Settings};

use crate::{config, try_config};

const CLEAN: &str = "steps = 1_500_000\n\n[env]\nid = \"CartPole-v1\"\nn_envs = 16\n\n[algo]\nname = \"ppo\"\ngamma = 1.0\n\n[network]\nactivation = \"relu\"\nhidden = [1000]\n";

fn read(text: &str) -> Result<Config> {
    Settings::from_toml(text, "ppo.toml")?.resolve()
}

fn complaint(from: &str, to: &str) -> String {
    assert!(CLEAN.contains(from));
    read(&CLEAN.replace(from, to)).unwrap_err().to_string()
}

#[test]
fn other_spellings_give_the_same_config() {
    let spellings = [
        ("1_500_000", "1.5e6"),
        ("1_500_000", "\"1.5M\""),
        ("1_500_000", "\"1500k\""),
        ("16", "16.0"),
        ("[1000]", "[\"1k\"]"),
        ("1.0", "1"),
        ("\"ppo\"", "\"PPO\""),
        ("name = \"ppo\"\n", ""),
        ("\"relu\"", "\"ReLU\""),
        ("CartPole", "cartpole"),
        ("[algo]", "[Algo]"),
        ("n_envs", "N_ENVS"),
        ("\n", "\r\n"),
        ("steps", "\u{feff}steps"),
    ];
    for (from, to) in spellings {
        assert_eq!(read(&CLEAN.replace(from, to)).unwrap(), read(CLEAN).unwrap(), "{to:?}");
    }
}

#[test]
fn an_unknown_key_gives_its_file_its_line_and_the_nearest_key() {
    assert_eq!(
        complaint("gamma", "n_step"),
        r#"ppo.toml:9: unknown key "n_step" in [algo]; did you mean "n_steps"?"#
    );
    assert_eq!(
        complaint("[network]", "[netwrok]"),
        r#"ppo.toml:11: unknown key "netwrok" at the top level; did you mean "network"?"#
    );
    assert_eq!(
        complaint("gamma", "n_envs"),
        r#"ppo.toml:9: unknown key "n_envs" in [algo]; it belongs in [env]"#
    );
}

#[test]
fn a_bad_value_gives_its_line_and_what_is_allowed() {
    let expectations = [
        ("1.0", "1.5", "ppo.toml:9: algo.gamma must be from 0 to 1, not 1.5"),
        ("1.0", "nan", "ppo.toml:9: algo.gamma must be from 0 to 1, not NaN"),
        ("1.0", "\"0,9\"", "ppo.toml:9: algo.gamma must be a number"),
        ("16", "2.5", "ppo.toml:5: env.n_envs must be a whole number"),
        ("16", "-1", "ppo.toml:5: env.n_envs must be a whole number"),
        ("16", "0", "ppo.toml:5: env.n_envs must be at least 1"),
        ("[1000]", "64", "ppo.toml:13: network.hidden must be a list"),
        (
            "relu",
            "rellu",
            r#"ppo.toml:12: network.activation cannot be "rellu"; did you mean "relu"?"#,
        ),
        ("\"ppo\"", "\"xyz\"", r#"ppo.toml:8: algo.name cannot be "xyz"; expected one of: ppo"#),
        ("gamma = 1.0", "learning_rate = { linaer = [1, 0] }", r#"did you mean "linear"?"#),
        (
            "gamma = 1.0",
            "learning_rate = { linear = [1] }",
            "ppo.toml:9: algo.learning_rate.linear has the wrong number",
        ),
        ("gamma = 1.0", "learning_rate = { linear = [1, 0, 2] }", "has the wrong number"),
        (
            "gamma = 1.0",
            "learning_rate = \"lin_1\"",
            "must be a number or { linear = [start, end] }",
        ),
        ("gamma = 1.0", "gamma = 1\nGamma = 0", "algo.gamma is given twice"),
        ("1.0", "", "ppo.toml:9: "),
    ];
    for (from, to, expected) in expectations {
        assert!(complaint(from, to).contains(expected), "{}", complaint(from, to));
    }
}

#[test]
fn an_override_is_not_blamed_on_the_file() {
    let mut settings = Settings::from_toml(CLEAN, "ppo.toml").unwrap();
    settings.assign("algo.gamma=2").unwrap();
    assert!(settings.resolve().unwrap_err().to_string().starts_with("algo.gamma"));
}

#[test]
fn a_resolved_config_and_every_recipe_read_back_unchanged() {
    let busy = config(
        "env.id=x; env.kwargs={Gravity=-1.5}; algo.max_grad_norm=inf; algo.clip_range_vf={linear=[1, 0]}; eval={}",
    );
    assert!(busy.env.kwargs.contains_key("Gravity") && busy.eval.is_some());

    let recipes = Recipe::ALL.iter().map(|recipe| {
        let config = recipe.settings().unwrap().resolve().unwrap();
        assert_eq!((config.algo.name(), config.env.id.as_str()), (recipe.algo, recipe.env));
        config
    });
    for config in recipes.chain([busy]) {
        assert_eq!(read(&config.to_toml()).unwrap(), config);
    }
}

#[test]
fn sizes_that_cannot_fit_are_refused_before_allocating() {
    let huge_network = format!("network.hidden={:?}", [65_536; 64]);
    for size in [
        "env.n_envs=1e12",
        "algo.n_steps=1e15",
        "env.n_envs=9e15; algo.n_steps=9e15",
        &huge_network,
    ] {
        let config = try_config(&format!("env.id=CartPole-v1; {size}"));
        let error =
            config.and_then(|config| Design::new(config, &mut NativeEnvironments)).err().unwrap();
        assert!(error.is_bad_input() && error.to_string().contains("memory"), "{error}");
    }
}

#[test]
fn deep_nesting_is_refused_without_overflowing_the_stack() {
    for deep in [format!("a = {}", "[".repeat(100_000)), format!("{}a = 1", "a.".repeat(100_000))] {
        assert!(read(&deep).is_err());
        let mut settings = Settings::default();
        assert!(settings.assign(&deep).and_then(|()| settings.resolve()).is_err());
    }
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(0), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn thousands_with_a_suffix_are_exact(count in 0..10_000_000u64) {
        prop_assert_eq!(parse_count(&format!("{}.{:03}k", count / 1_000, count % 1_000)), Some(count));
    }

    #[test]
    fn any_value_at_any_key_is_taken_or_refused_as_bad_input(
        (table, key) in proptest::sample::select(rollick::config::keys()),
        value in r#"-?[0-9]{1,19}|[0-9]e-?[0-9]{1,3}|nan|inf|none|true|""|\[[0-9]?\]|\{(linear=\[1,[0-9]\])?\}|\PC{0,6}"#,
    ) {
        let assignment = format!("{table}.{key}={}", value.replace(';', ""));
        let config = try_config(&format!("env.id=Pendulum-v1; {}", assignment.trim_start_matches('.')));
        let error = config.and_then(|config| Design::new(config, &mut NativeEnvironments)).err();
        prop_assert!(error.is_none_or(|error| error.is_bad_input()));
    }
}
