//! What `[env]` does to rewards before they are learned from: taking signs, and normalising.

use rollick_env::Outcome;
use rollick_state::{State, StateError};

use super::discounted::DiscountedSums;
use crate::settings::EnvConfig;

const NAME: &str = "reward_scaler";

/// Each step does nothing unless its setting is on.
pub struct RewardShaping {
    takes_signs: bool,
    /// With `normalize_reward`, the discounted sums, which restart with each episode.
    sums: Option<DiscountedSums>,
    clip: f32,
    /// A deviation that the program keeps, in place of that of the sums.
    supplied: Option<f32>,
}

impl RewardShaping {
    pub fn new(env: &EnvConfig, gamma: f64) -> Self {
        Self {
            takes_signs: env.sign_rewards,
            sums: env.normalize_reward.then(|| DiscountedSums::new(gamma)),
            clip: env.clip_reward as f32,
            supplied: None,
        }
    }

    pub fn normalizes(&self) -> bool {
        self.sums.is_some()
    }

    /// Normalises by a deviation from elsewhere, which was measured on `count` steps.
    pub fn supply(&mut self, deviation: f32, clip: f32, count: u64) {
        (self.supplied, self.clip) = (Some(deviation), clip);
        self.sums.iter_mut().for_each(|sums| sums.moments.assume(count, &[0.0], &[deviation]));
    }

    pub fn forget_episodes(&mut self) {
        self.sums.iter_mut().for_each(|sums| sums.resize(0));
    }

    /// Replaces each reward by −1, 0 or 1.
    pub fn sign(&self, rewards: &mut [f32]) {
        if self.takes_signs {
            let nonzero = rewards.iter_mut().filter(|reward| **reward != 0.0);
            nonzero.for_each(|reward| *reward = reward.signum());
        }
    }

    /// Takes in a `[step][copy]` stretch of experience.
    pub fn observe(&mut self, rewards: &[f32], outcomes: &[Outcome], copies: usize) {
        let Some(sums) = &mut self.sums else { return };
        sums.resize(copies);
        for (index, (&reward, &outcome)) in rewards.iter().zip(outcomes).enumerate() {
            if outcome == Outcome::Idle {
                continue;
            }
            sums.add(index % copies, reward);
            if outcome.is_ending() {
                sums.restart(index % copies);
            }
        }
    }

    /// Divides rewards by the running deviation of their discounted sum, and clips them.
    pub fn normalize(&self, rewards: &mut [f32]) {
        let measured = || self.sums.as_ref().map(|sums| sums.moments.deviation(0) as f32);
        let Some(deviation) = self.supplied.or_else(measured) else { return };
        for reward in rewards {
            *reward = (*reward / deviation).clamp(-self.clip, self.clip);
        }
    }

    pub fn save<'a>(&'a self, state: &mut State<'a>) {
        self.sums.iter().for_each(|sums| state.put_child(NAME, sums.save()));
    }

    pub fn restore(&mut self, state: &State<'_>) -> Result<(), StateError> {
        self.sums.as_mut().map_or(Ok(()), |sums| sums.restore(&state.child(NAME)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rewards_are_divided_by_the_deviation_of_their_discounted_sums() {
        // The sums are 2, 5, then 2 and 5 again in a new episode: deviation 1.5.
        let mut rewards = [2.0, 4.0, 2.0, 4.0];
        let outcomes =
            [Outcome::Continued, Outcome::Truncated, Outcome::Continued, Outcome::Continued];
        let env = EnvConfig { normalize_reward: true, clip_reward: 2.0, ..EnvConfig::default() };
        let mut shaping = RewardShaping::new(&env, 0.5);
        shaping.observe(&rewards, &outcomes, 1);
        shaping.normalize(&mut rewards);
        assert_eq!(rewards, [2.0 / 1.5, 2.0, 2.0 / 1.5, 2.0]);
    }
}
