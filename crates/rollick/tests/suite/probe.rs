//! Tiny environments whose right answers are known.

use rollick::env::{Batch, DType, Kind, Leaf, Observation, Simulation, Space, Spaces, Transition};
use rollick::{Random, Simulated};

/// An environment that sees only how many steps its episode has had.
#[derive(Clone)]
pub struct Probe {
    pub action: Space,
    pub observe: fn(age: f32) -> f32,
    pub reward: fn(age: f32, action: &[f32]) -> f64,
    pub terminates_at: f32,
}

impl Default for Probe {
    fn default() -> Self {
        Self {
            action: Space::discrete(2),
            observe: |_| 1.0,
            reward: |_, _| 1.0,
            terminates_at: f32::INFINITY,
        }
    }
}

impl Probe {
    pub fn environments(self) -> Simulated<Self> {
        Simulated(self)
    }

    pub fn observation(value: f32) -> Batch {
        let mut batch = Batch::zeros(&Self::default().spaces().observation, 1);
        batch.observation(0).floats(0)[0] = value;
        batch
    }
}

impl Simulation for Probe {
    type State = f32;

    fn spaces(&self) -> Spaces {
        Spaces {
            observation: Space::floats(&[f32::NEG_INFINITY], &[f32::INFINITY]),
            action: self.action.clone(),
        }
    }

    fn start(&self, _: &mut Random) -> f32 {
        0.0
    }

    fn step(&self, age: &mut f32, action: &[f32], _: &mut Random) -> Transition {
        *age += 1.0;
        Transition { reward: (self.reward)(*age, action), terminated: *age >= self.terminates_at }
    }

    fn observe(&self, age: &f32, mut observation: Observation<'_>) {
        observation.floats(0)[0] = (self.observe)(*age);
    }
}

/// Two categories, two bits and two unbounded numbers, in that order.
pub fn mixed_actions() -> Space {
    let choice = Kind::Choice { counts: vec![3, 2], starts: vec![-1, 5] };
    Space::Tuple(vec![
        Space::Leaf(Leaf { dtype: DType::Int64, shape: vec![2], kind: choice }),
        Space::Leaf(Leaf { dtype: DType::Int8, shape: vec![2], kind: Kind::Binary }),
        Space::floats(&[f32::NEG_INFINITY; 2], &[f32::INFINITY; 2]),
    ])
}
