//! `rollick play`

use rollick::{Environments, Error, Policy, Result, Settings};

use crate::animation::Animation;
use crate::arguments::Play;
use crate::{Status, console};

/// Where an episode is cut short, unless `eval.max_steps` is set.
const MAX_STEPS: i64 = 2_000;

pub fn play(Play { rollout, gif }: Play, environments: &mut dyn Environments) -> Result<Status> {
    if !gif.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("gif")) {
        return Err(Error::Input(format!("{} must end in .gif", gif.display())));
    }

    let mut changes = Settings::default();
    changes.set("eval.episodes", 1)?;
    changes.set("eval.max_steps", MAX_STEPS)?;
    changes.merge(rollout.changes()?);

    let (mut policy, mut animation) = (Policy::load(&rollout.policy)?, Animation::default());
    let evaluation = policy.film(changes, environments, |frame| animation.add(frame))?;
    console::write_file(&gif, &animation.finish()?)?;

    evaluation.cap_notice().into_iter().for_each(console::notice);
    let steps: u64 = evaluation.lengths.iter().sum();
    console::answer(format_args!(
        "return {:.2}, {steps} steps in {}",
        evaluation.mean_return(),
        gif.display()
    ))
}
