//! Feeds the same experience to a buffer and to the naive one.

use rand::RngExt;
use rollick_env::{FrameStack, Step, VectorEnv};
use rollick_state::{Random, stream};

use super::counter::{self, Counter, Rules};
use super::naive::{self, Naive, Sequence};
use crate::experience::replay::buffer::Replay;
use crate::experience::replay::minibatch::Minibatch;
use crate::experience::replay::shape::ReplayShape;

pub const PLAIN_RULES: Rules =
    Rules { time_limit: 3, hazard: 0.0, idles: false, offers_masks: false };

/// Rewards are whole numbers and γ is a power of two, so returns are exact in any order.
pub fn plain_shape() -> ReplayShape {
    ReplayShape {
        capacity: 14,
        copies: 2,
        observation: counter::space(),
        frame_stack: 1,
        mask_width: 0,
        action_width: 2,
        state_width: 0,
        sequence_length: 1,
        n_steps: 1,
        gamma: 0.5,
        priority_exponent: None,
    }
}

pub struct Session {
    pub replay: Replay,
    pub naive: Naive,
    pub random: Random,
    pub batch: Minibatch,
    env: Box<dyn VectorEnv>,
    step: Step,
}

impl Session {
    pub fn new(shape: ReplayShape, rules: Rules, seed: u64) -> Self {
        let counter = Box::new(Counter::new(rules, shape.copies));
        let env = Box::new(FrameStack::new(counter, shape.frame_stack));
        let mut session = Self {
            replay: Replay::new(shape.clone()),
            naive: Naive::new(shape),
            random: stream(seed, "replay"),
            batch: Minibatch::default(),
            step: Step::new(&*env),
            env,
        };
        session.restart();
        session
    }

    pub fn restart(&mut self) {
        self.env.reset(&[], &mut self.step.observations).unwrap();
        self.replay.begin(&self.step.observations);
        (0..self.env.copies()).for_each(|copy| self.naive.begin(copy, &self.step.observations));
    }

    pub fn advance(&mut self, steps: usize) {
        let ReplayShape { copies, action_width, state_width, .. } = self.naive.shape;
        for _ in 0..steps {
            let [actions, rewards, states] = [action_width, 1, state_width].map(|width| {
                (0..copies * width).map(|_| self.random.random()).collect::<Vec<f32>>()
            });
            let rewards: Vec<_> = rewards.iter().map(|reward| (reward * 100.0).round()).collect();

            self.env.step(&actions, &mut self.step).unwrap();
            self.replay.record(&actions, &rewards, &states, &self.step);
            self.naive.record(&actions, &rewards, &states, &self.step);
        }
    }

    pub fn sample(&mut self, sequences: usize, beta: f64) -> Vec<Sequence> {
        self.replay.sample(&mut self.random, sequences, beta, &mut self.batch);
        naive::read(&self.naive.shape, &self.batch)
    }

    /// Samples, and says which of the naive buffer's sequences each draw was.
    pub fn draw(&mut self, sequences: usize, beta: f64) -> Vec<usize> {
        let known = self.naive.sequences();
        let identify = |drawn: &Sequence| {
            let index = known.iter().position(|sequence| sequence == drawn);
            index.unwrap_or_else(|| panic!("{drawn:?} is not one of {known:?}"))
        };
        self.sample(sequences, beta).iter().map(identify).collect()
    }

    /// Checks that the buffer gives all of the naive one's sequences, and no others.
    pub fn assert_agreement(&mut self) {
        let count = self.naive.sequences().len();
        assert_eq!((self.replay.len(), self.replay.is_empty()), (self.naive.len(), count == 0));

        let mut unseen: Vec<_> = (0..count).collect();
        for _ in 0..100 {
            if !unseen.is_empty() {
                let drawn = self.draw(3 * count, 0.5);
                unseen.retain(|index| !drawn.contains(index));
            }
        }
        assert!(unseen.is_empty(), "the sequences {unseen:?} are never drawn");
    }

    /// Goes on with a buffer of the naive one's shape, restored from the present one.
    pub fn reload(&mut self) {
        let mut restored = Replay::new(self.naive.shape.clone());
        restored.restore(&self.replay.save()).unwrap();
        self.replay = restored;
    }
}
