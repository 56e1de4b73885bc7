//! `rollick play`

use rollick::{Environments, Error, Policy, Result, Settings, destination};

use crate::animation::Animation;
use crate::arguments::Play;
use crate::console;
use crate::status::Status;

/// Where an episode is cut short, unless `eval.max_steps` is set.
const MAX_STEPS: i64 = 2_000;

pub fn play(Play { episodes, gif }: Play, environments: &mut dyn Environments) -> Result<Status> {
    if !gif.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("gif")) {
        return Err(Error::Input(format!("{} must end in .gif", gif.display())));
    }

    let (mut policy, mut changes) = (Policy::load(&episodes.policy)?, Settings::default());
    changes.set("eval.episodes", 1)?;
    changes.set("eval.max_steps", MAX_STEPS)?;
    changes.merge(episodes.changes(&policy)?);

    let mut animation = Animation::default();
    let evaluation = policy.film(changes, environments, |frame| animation.add(frame))?;
    destination::write(&gif, "a GIF", "GIF89a", &animation.finish()?)?;

    evaluation.cap_notice().into_iter().for_each(console::notice);
    let steps: u64 = evaluation.lengths.iter().sum();
    console::print_result(format_args!(
        "return {:.2}, {steps} steps in {}",
        evaluation.mean_return(),
        gif.display()
    ))
}
