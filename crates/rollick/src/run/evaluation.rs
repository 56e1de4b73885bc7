//! The result of scoring a policy.

use crate::log::Metrics;

/// The episodes of one evaluation.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Evaluation {
    /// Each episode's total reward.
    pub returns: Vec<f64>,
    /// Each episode's steps.
    pub lengths: Vec<u64>,
    /// How many episodes ended in success, if the environment has spoken of that at all.
    pub(crate) successes: Option<usize>,
    /// How many episodes were cut short at `eval.max_steps`.
    pub capped_episodes: usize,
}

impl Evaluation {
    /// The mean of the returns.
    pub fn mean_return(&self) -> f64 {
        self.mean(self.returns.iter().copied())
    }

    /// The population deviation of the returns.
    pub fn std_return(&self) -> f64 {
        let mean = self.mean_return();
        self.mean(self.returns.iter().map(|total| (total - mean).powi(2))).sqrt()
    }

    /// The share of all episodes that ended in success, if the environment reports that.
    pub fn success_rate(&self) -> Option<f64> {
        self.successes.map(|wins| wins as f64 / self.returns.len() as f64)
    }

    /// What to tell the user, if any episode was capped.
    #[doc(hidden)]
    pub fn cap_notice(&self) -> Option<String> {
        let (capped, longest) = (self.capped_episodes, self.lengths.iter().max()?);
        (capped > 0).then(|| format!("{capped} evaluation episodes had not ended after {longest} steps (eval.max_steps), and were cut short"))
    }

    pub(crate) fn report(&self, metrics: &mut Metrics) {
        metrics.set("eval/mean_reward", self.mean_return());
        metrics.set("eval/std_reward", self.std_return());
        metrics.set(
            "eval/mean_ep_length",
            self.mean(self.lengths.iter().map(|&length| length as f64)),
        );
        metrics.set("eval/success_rate", self.success_rate().unwrap_or(f64::NAN));
        metrics.set("eval/capped_episodes", self.capped_episodes as f64);
    }

    fn mean(&self, values: impl Iterator<Item = f64>) -> f64 {
        values.sum::<f64>() / self.returns.len() as f64
    }
}
