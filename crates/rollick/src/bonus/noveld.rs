//! NovelD (Zhang et al. 2021): a reward for stepping from familiar observations to novel ones, paid
//! only at an episode's first visit. Novelty is the norm of RND's error.

mod visits;

use rollick_state::{State, StateError};

use super::model::usual_encoders;
use super::rnd::{Distillation, Rnd};
use super::settings::{CommonSettings, repeats, rows, settings, share, width};
use super::setup::{Method, Setup};
use super::{Bonus, Past, Tools, Transition};
use crate::Result;
use crate::log::Metrics;
use crate::network::{Encoder, ObservationKind};
use crate::settings::check;
use visits::Visits;

settings! {
    /// NovelD's settings.
    pub struct NovelD {
        /// Measure novelty over the whole run. Otherwise there is no network, and the score is
        /// 1/√n for an episode's n-th visit.
        pub lifelong: bool = true,
        /// The share of an observation's novelty that is subtracted from the next one's.
        pub alpha: f64 = 0.5 => share,
        /// The most observations that an episode tells apart. Beyond that, its counts start again.
        pub memory_size: usize = 10_000 => rows,
        /// Passes over each update's observations.
        pub n_epochs: usize = 1 => repeats,
    }
    sized {
        /// What reads observations in both networks: by default a layer of 128, `small_cnn` or
        /// `nature_cnn`.
        encoder: Encoder = usual_encoders(128),
        /// Their outputs: by default 32, or 128 for large images.
        features: usize = [32, 32, 128] => width,
        /// Adam's step size: by default 3e-4, or 1e-4 for large images.
        learning_rate: f64 = [3e-4, 3e-4, 1e-4] => check::non_negative,
        /// Observations in each gradient step: by default 128.
        batch_size: usize = [128; 3] => width,
    }
    common {
        weight: 0.01,
        normalize: Standard,
        clip: f64::INFINITY,
        value_head: false,
        warm_up: 0,
        every_steps: 2_048,
    }
}

impl NovelD {
    /// Equation 2 at a first visit, from RND's mean squared errors at o and o′.
    fn score(&self, errors: [f32; 2]) -> f32 {
        let [novelty, next_novelty] = errors.map(|error| (self.features() as f32 * error).sqrt());
        (next_novelty - self.alpha as f32 * novelty).max(0.0)
    }

    fn rnd(&self) -> Rnd {
        Rnd {
            n_epochs: self.n_epochs,
            encoder: Some(self.encoder()),
            features: Some(self.features()),
            learning_rate: Some(self.learning_rate()),
            batch_size: Some(self.batch_size()),
            ..Rnd::default()
        }
    }

    fn refuse_network_settings(&self, setup: &Setup<'_, '_>) -> Result<()> {
        let mut usual = Self::default();
        usual.settle(ObservationKind::of(&setup.spaces.observation, setup.context.network), false);
        let changes = [
            ("alpha", self.alpha != usual.alpha),
            ("n_epochs", self.n_epochs != usual.n_epochs),
            ("encoder", self.encoder != usual.encoder),
            ("features", self.features != usual.features),
            ("learning_rate", self.learning_rate != usual.learning_rate),
            ("batch_size", self.batch_size != usual.batch_size),
        ];
        check::unused_in(setup.table, &changes, "when lifelong is false")
    }
}

impl Method for NovelD {
    fn common_settings(&self) -> CommonSettings {
        if self.lifelong { self.common().after_an_update() } else { self.common() }
    }

    fn declare(&self, setup: &mut Setup<'_, '_>) -> Result<Box<dyn Bonus>> {
        let novelty = match self.lifelong {
            true => Some(Distillation::declare(&self.rnd(), setup)?),
            false => self.refuse_network_settings(setup).map(|()| None)?,
        };
        let visits = Visits::new(setup.context.env.copies(), self.memory_size);
        Ok(Box::new(NoveltyDifference { config: self.clone(), visits, novelty }))
    }
}

struct NoveltyDifference {
    config: NovelD,
    visits: Visits,
    novelty: Option<Distillation>,
}

impl Bonus for NoveltyDifference {
    fn is_episodic(&self) -> bool {
        true
    }

    fn score(&mut self, tools: &mut Tools<'_>, transitions: &[Transition<'_>], scores: &mut [f32]) {
        let visits = transitions.iter().map(|transition| self.visits.count(transition));
        let Some(novelty) = &mut self.novelty else {
            return scores
                .iter_mut()
                .zip(visits)
                .for_each(|(score, n)| *score = (n as f32).sqrt().recip());
        };

        let firsts: Vec<_> =
            visits.enumerate().filter(|&(_, n)| n == 1).map(|(row, _)| row).collect();
        let views =
            firsts.iter().flat_map(|&row| [transitions[row].observation, transitions[row].next]);
        let mut errors = vec![[0.0; 2]; firsts.len()];
        novelty.errors(tools.executor, &Vec::from_iter(views), errors.as_flattened_mut());

        scores.fill(0.0);
        firsts
            .into_iter()
            .zip(errors)
            .for_each(|(row, errors)| scores[row] = self.config.score(errors));
    }

    fn learn(&mut self, tools: &mut Tools<'_>, past: Past<'_>, notes: &mut Metrics) -> Result<()> {
        self.novelty.as_mut().map_or(Ok(()), |novelty| novelty.learn(tools, past, notes))
    }

    fn forget_episodes(&mut self) {
        self.visits.forget_all();
    }

    fn host_bytes(&self) -> u128 {
        self.visits.planned_bytes()
    }

    fn save(&self) -> State<'_> {
        let mut state = self.novelty.as_ref().map(Bonus::save).unwrap_or_default();
        state.put_child("visits", self.visits.save());
        state
    }

    fn restore(&mut self, state: &State<'_>) -> Result<(), StateError> {
        self.visits.restore(&state.child("visits"))?;
        self.novelty.as_mut().map_or(Ok(()), |novelty| novelty.restore(state))
    }
}
