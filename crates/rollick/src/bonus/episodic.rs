//! Episodic curiosity through reachability (Savinov et al. 2019): a reward for being many steps
//! away from all that the episode remembers, as a trained comparator judges it.

mod pairs;

use rollick_graph::{Adam, Column, Element, Tensor, Values};
use rollick_state::{State, StateError};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::model::{
    EpisodeMemories, Fitting, Judgement, MemoryPlan, Normalizer, ObservationInput, Replacement,
};
use super::settings::{CommonSettings, repeats, rows, settings, share, width, width_or_zero};
use super::setup::{Method, Setup};
use super::{Bonus, Past, Tools, Transition};
use crate::Result;
use crate::log::Metrics;
use crate::network::{Encoder, Mlp};
use crate::settings::check;
use pairs::Episodes;

const LOGIT_OF_EQUALS: f32 = 3.0;

settings! {
    /// The settings of episodic curiosity.
    pub struct Episodic {
        /// The most steps between two observations that count as reachable.
        pub reach: usize = 5 => repeats,
        /// Two that are more than this many times `reach` apart count as unreachable.
        pub gap_factor: usize = 5 => repeats,
        /// How the comparisons with a memory's entries become one similarity.
        pub similarity: Similarity = Similarity::Percentile,
        /// The score is this minus the similarity. With 1 it is never negative.
        pub offset: f64 = 0.5 => check::finite,
        /// An observation is remembered if its similarity is below this.
        pub threshold: f64 = 0.9 => share,
        /// The most observations that an episode remembers.
        pub memory_size: usize = 200 => width,
        /// Which of them gives way to a new one.
        pub replacement: Replacement = Replacement::Random,
        /// Go on training the comparator after the warm-up.
        pub online: bool = true,
        /// The pairs that an update trains on, for each new step.
        pub n_epochs: usize = 1 => repeats,
    }
    sized {
        /// What reads observations: by default `mlp`, which is nothing, `small_cnn` or `nature_cnn`.
        encoder: Encoder = [Encoder::Mlp, Encoder::SmallCnn, Encoder::NatureCnn],
        /// The outputs of a linear layer after it: by default 16, 32 or 128; 0 for none.
        features: usize = [16, 32, 128] => width_or_zero,
        /// The width of the comparator's two hidden layers. With 0, the default, it has none, and
        /// goes by the distance between two codes.
        hidden_size: usize = [0; 3] => width_or_zero,
        /// Adam's step size: by default 3e-3, 1e-3 or 1e-4.
        learning_rate: f64 = [3e-3, 1e-3, 1e-4] => check::non_negative,
        /// Pairs in each gradient step: by default 64.
        batch_size: usize = [64; 3] => width,
        /// The latest transitions that pairs are drawn from: by default 32,768, or 8,192 for
        /// large images.
        buffer_size: usize = [32_768, 32_768, 8_192] => rows,
    }
    common {
        weight: 0.03,
        normalize: Off,
        clip: f64::INFINITY,
        value_head: false,
        warm_up: 2_048,
        every_steps: 2_048,
    }
}

/// How the comparisons with a memory's entries become one similarity.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Similarity {
    /// Their 90th percentile. In a small memory it can hide a single match.
    Percentile,
    /// The largest.
    Max,
    /// The tenth largest, or the smallest of fewer.
    TenthLargest,
}

impl Similarity {
    fn of(self, comparisons: &mut [f32]) -> f32 {
        let Some(last) = comparisons.len().checked_sub(1) else { return 0.0 };
        comparisons.sort_unstable_by(f32::total_cmp);
        match self {
            Self::Max => comparisons[last],
            Self::TenthLargest => comparisons[last.saturating_sub(9)],
            Self::Percentile => {
                let rank = 0.9 * last as f32;
                let (below, above) =
                    (comparisons[rank as usize], comparisons[rank.ceil() as usize]);
                below + rank.fract() * (above - below)
            }
        }
    }
}

impl Episodic {
    fn judge(&self, comparisons: &mut [f32]) -> Judgement {
        let similarity = self.similarity.of(comparisons);
        Judgement {
            score: self.offset as f32 - similarity,
            remembers: similarity < self.threshold as f32,
        }
    }
}

/// An observation is always reachable from itself here. With layers it need not be: an agent that
/// stands still teaches them to answer ½ to everything, and is then no longer charged for it.
fn logit_by_distance(a: Tensor, b: Tensor) -> Tensor {
    LOGIT_OF_EQUALS - (a - b).square().mean()
}

/// The binary cross-entropy and the accuracy. A label is 1 for a reachable pair, and −1 otherwise.
fn losses(logit: Tensor, label: Tensor) -> Vec<(&'static str, Tensor)> {
    let negative_margin = -label * logit;
    vec![
        ("loss", negative_margin.softplus().batch_mean()),
        ("accuracy", negative_margin.less(0.0).batch_mean()),
    ]
}

struct Reachability {
    config: Episodic,
    normalizer: Normalizer,
    memories: EpisodeMemories,
    pair: [ObservationInput; 2],
    labels: Column,
    fitting: Fitting,
}

impl Method for Episodic {
    fn common_settings(&self) -> CommonSettings {
        let common = self.common().after_an_update();
        CommonSettings {
            buffer_size: self.buffer_size(),
            learns_after_warm_up: self.online,
            ..common
        }
    }

    fn declare(&self, setup: &mut Setup<'_, '_>) -> Result<Box<dyn Bonus>> {
        let (normalizer, weights) = (Normalizer::declare(setup), setup.builder.start_group());
        let embedder = normalizer.embedder(setup, "encoder", &self.encoder(), self.features())?;
        let (width, rows) = (embedder.width, self.batch_size());
        let layers = (self.hidden_size() > 0).then(|| {
            Mlp::declare(
                setup.builder,
                "comparator",
                &[2 * width, self.hidden_size(), self.hidden_size(), 1],
            )
        });
        let embed = |leaves: &[Tensor]| embedder.forward(leaves);
        let logit = |a, b| match &layers {
            Some(layers) => layers.forward(&[a, b]).reshape(&[]),
            None => logit_by_distance(a, b),
        };

        let pair = [(); 2].map(|()| ObservationInput::declare(setup, &normalizer, rows));
        let labels = setup.blueprint().column(Element::F32, &[], rows);
        let rule = (Adam::default(), self.learning_rate());
        let fitting = Fitting::declare(setup, "optimizer", &[weights], rule, rows, || {
            losses(logit(embed(&pair[0].read()), embed(&pair[1].read())), labels.read())
        });

        let (capacity, replacement) = (self.memory_size, self.replacement);
        let plan = MemoryPlan {
            capacity,
            replacement,
            width,
            keeps_first: true,
            comparisons: capacity,
            compares_with_itself: false,
        };
        let memories =
            EpisodeMemories::declare(setup, &normalizer, plan, embed, |a, b| logit(a, b).sigmoid());
        Ok(Box::new(Reachability {
            config: self.clone(),
            normalizer,
            memories,
            pair,
            labels,
            fitting,
        }))
    }
}

impl Bonus for Reachability {
    fn is_episodic(&self) -> bool {
        true
    }

    fn score(&mut self, tools: &mut Tools<'_>, transitions: &[Transition<'_>], scores: &mut [f32]) {
        self.memories.score(tools, transitions, scores, |transition, comparisons| match transition
            .outcome
            .is_ending()
        {
            true => Judgement { score: 0.0, remembers: false },
            false => self.config.judge(comparisons),
        });
    }

    fn learn(&mut self, tools: &mut Tools<'_>, past: Past<'_>, notes: &mut Metrics) -> Result<()> {
        self.normalizer.adjust(tools.executor, past.fresh.iter().map(|each| each.next));
        self.memories.mark_stale();

        let (config, rows) = (&self.config, self.config.batch_size());
        let episodes = Episodes::of(past.kept, config.reach, config.reach * config.gap_factor);
        let mut labels = [1.0, -1.0].into_iter().cycle();
        for _ in 0..(config.n_epochs * past.fresh.len()).div_ceil(rows) {
            let labels: Vec<f32> = labels.by_ref().take(rows).collect();
            let pairs: Vec<_> =
                labels.iter().map(|&label| episodes.pair(label > 0.0, tools.random)).collect();

            for (side, input) in self.pair.iter_mut().enumerate() {
                input.load(tools.executor, pairs.iter().map(|pair| pair[side]));
            }
            tools.executor.write_rows(self.labels, 0, Values::F32(&labels));
            self.fitting.step(tools.executor, rows)?;
        }
        self.fitting.conclude(tools.executor, notes);
        Ok(())
    }

    fn forget_episodes(&mut self) {
        self.memories.forget_all();
    }

    fn host_bytes(&self) -> u128 {
        self.memories.planned_bytes()
    }

    fn save(&self) -> State<'_> {
        let mut state = self.normalizer.save();
        state.put_child("memories", self.memories.save());
        state
    }

    fn restore(&mut self, state: &State<'_>) -> Result<(), StateError> {
        self.memories.restore(&state.child("memories"))?;
        self.normalizer.restore(state)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_close_match_is_charged_for_and_not_remembered() {
        let Judgement { score, remembers } = Episodic::default().judge(&mut [1.0, 0.1, 0.6]);
        assert!((score + 0.42).abs() < 1e-6 && !remembers, "{score}");
    }

    #[test]
    fn an_empty_memory_is_like_nothing() {
        let Judgement { score, remembers } = Episodic::default().judge(&mut []);
        assert!(score == 0.5 && remembers);
    }

    #[test]
    fn the_other_similarities_pick_by_rank() {
        let mut comparisons: Vec<_> = (1..=12u8).rev().map(f32::from).collect();
        assert_eq!(Similarity::Max.of(&mut comparisons), 12.0);
        assert_eq!(Similarity::TenthLargest.of(&mut comparisons), 3.0);
        assert_eq!(Similarity::TenthLargest.of(&mut comparisons[8..]), 9.0);
    }
}
