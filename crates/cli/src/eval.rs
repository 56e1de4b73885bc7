//! `rollick eval` and `rollick record`

use std::path::PathBuf;

use rollick::{Environments, Policy, Result};
use serde_json::json;

use crate::arguments::Eval;
use crate::console;
use crate::status::Status;

/// Given `out`, the episodes are written there.
pub fn eval(
    arguments: Eval,
    out: Option<PathBuf>,
    environments: &mut dyn Environments,
) -> Result<Status> {
    let mut policy = Policy::load(&arguments.episodes.policy)?;
    let changes = arguments.episodes.changes(&policy)?;
    let evaluation = match out {
        Some(path) => policy.record_episodes(changes, environments, path)?,
        None => policy.evaluate(changes, environments)?,
    };
    evaluation.cap_notice().into_iter().for_each(console::notice);

    let (episodes, mean, std) =
        (evaluation.returns.len(), evaluation.mean_return(), evaluation.std_return());
    if arguments.json {
        console::print_result(json!({
            "episodes": episodes,
            "mean_return": mean,
            "std_return": std,
            "returns": evaluation.returns,
            "lengths": evaluation.lengths,
            "capped_episodes": evaluation.capped_episodes,
            "success_rate": evaluation.success_rate(),
        }))
    } else {
        console::print_result(format_args!(
            "mean return {mean:.2} ± {std:.2} over {episodes} episodes"
        ))
    }
}
