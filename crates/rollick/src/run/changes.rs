//! Which settings may change, once a run has begun.

use std::collections::{BTreeSet, HashMap};

use crate::Result;
use crate::config::Config;
use crate::settings::{Settings, check};

/// The keys, or their starts, that decide which arrays a checkpoint holds and what they mean.
const SHAPE_THE_STATE: &[&str] = &[
    "network.",
    "env.normalize_obs",
    "env.normalize_reward",
    "env.frame_stack",
    "algo.use_sde",
    "algo.use_rms_prop",
    "algo.dueling",
    "algo.noisy",
    "algo.policy",
    "algo.baseline",
    "algo.actor_critic",
    "algo.module",
    "algo.n_critics",
    "algo.n_quantiles",
    "algo.embedding_size",
    "optimizer.kind",
    "noise.kind",
    "losses.",
    "regularizer.",
    "task_embedding.",
    "advice.rule",
    "advice.encoder",
    "advice.features",
];

/// The keys that decide where a replay buffer keeps each transition.
pub const SHAPE_THE_REPLAY: &[&str] = &["env.n_envs", "algo.buffer_size"];

/// The keys, or their starts, that decide what is learned. A teacher's file may move.
pub const SHAPE_THE_LEARNING: &[&str] = &[
    "seed",
    "precision",
    "env.",
    "algo.",
    "network.",
    "optimizer.",
    "noise.",
    "bonus.",
    "losses.",
    "regularizer.",
    "task_embedding.",
    "her.",
    "advice.budget",
    "advice.start",
    "advice.probability",
    "advice.threshold",
    "advice.learning_rate",
];

/// The keys, or their starts, that decide a run's result without changing how it learns.
pub const SHAPE_THE_RESULT: &[&str] = &["steps", "start_from", "stop.", "eval."];

/// The keys, or their starts, that decide what an actor's weights mean.
pub const SHAPE_THE_ACTOR: &[&str] = &[
    "env.frame_stack",
    "env.normalize_obs",
    "env.normalize_leaves",
    "env.clip_obs",
    "network.encoder",
    "network.encoders.",
    "network.keys",
    "network.channels",
    "network.pixels",
    "network.memory.kind",
    "network.memory.size",
    "network.hidden",
    "network.layers",
    "network.activation",
    "network.layer_norm",
    "network.heads",
    "network.action_bounds",
    "network.scale_actions",
];

/// Refuses a change after which a checkpoint's arrays would not fit, or would mean something else.
pub fn ensure_state_fits(stored: &Config, new: &Config, has_replay: bool) -> Result<()> {
    ensure_unchanged(stored, new, SHAPE_THE_STATE, "for a trained agent")?;
    check::that(
        bonus_names(stored) == bonus_names(new),
        "bonus",
        "cannot gain or lose a table for a trained agent; start_from begins a new run with its weights",
    )?;
    let [before, after] = [stored, new].map(Config::without_bonus_weights);
    ensure_unchanged(&before, &after, &["bonus."], "for a trained agent")?;

    // Whether a critic is trained separately decides which optimisers there are.
    let shares =
        |config: &Config| config.algo.algorithm().map(|own| own.network().may_share_weights).ok();
    if shares(stored) != shares(new) {
        ensure_unchanged(stored, new, &["algo.n_critic_updates"], "to or from 0")?;
    }
    if has_replay {
        let occasion = "unless the checkpoint is saved without its replay buffer";
        ensure_unchanged(stored, new, SHAPE_THE_REPLAY, occasion)?;
    }
    Ok(())
}

/// Refuses a change to any key that starts with one of `prefixes`.
pub fn ensure_unchanged(
    stored: &Config,
    new: &Config,
    prefixes: &[&str],
    occasion: &str,
) -> Result<()> {
    let [stored, new] = [stored, new].map(|config| {
        let mut config = Config { env: config.env.without_execution_settings(), ..config.clone() };
        config.network.layer_norm.get_or_insert(false);
        Settings::from(&config)
    });
    let keys = stored.keys().into_iter().chain(new.keys());
    let entries = [&stored, &new].map(|settings| HashMap::<_, _>::from_iter(settings.entries()));

    keys.filter(|key| prefixes.iter().any(|prefix| names(key, prefix))).try_for_each(|key| {
        // As text, so that a NaN equals itself.
        let [before, after] =
            entries.each_ref().map(|own| own.get(&key).map_or("unset".into(), ToString::to_string));
        check::that(
            before == after,
            &key,
            format_args!("cannot change {occasion}; set it back to {before}"),
        )
    })
}

fn bonus_names(config: &Config) -> BTreeSet<String> {
    let keys = Settings::from(config).keys().into_iter();
    keys.filter_map(|key| Some(key.strip_prefix("bonus.")?.split_once('.')?.0.to_owned())).collect()
}

fn names(key: &str, prefix: &str) -> bool {
    key == prefix || (prefix.ends_with('.') && key.starts_with(prefix))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_entry_names_a_setting() {
        let keys = crate::config::keys().into_iter().map(|(table, key)| format!("{table}.{key}"));
        let keys: Vec<_> = keys.map(|key| key.trim_start_matches('.').to_owned()).collect();
        let lists = [
            SHAPE_THE_STATE,
            SHAPE_THE_REPLAY,
            SHAPE_THE_LEARNING,
            SHAPE_THE_RESULT,
            SHAPE_THE_ACTOR,
        ];

        for entry in lists.concat() {
            let is_named =
                |key: &String| names(key, entry) || entry.starts_with(&format!("{key}."));
            assert!(
                keys.iter()
                    .filter(|key| key.contains('.') || entry.trim_end_matches('.') == *key)
                    .any(is_named),
                "{entry}"
            );
        }
    }
}
