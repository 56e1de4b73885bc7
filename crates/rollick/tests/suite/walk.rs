//! An environment in which everything matters a little, and a record of all that passes through it.

use std::sync::{Arc, Mutex};

use rand::RngExt;
use rollick::config::EnvConfig;
use rollick::env::{
    Batch, Copies, DType, EnvError, Kind, Leaf, Observation, Restored, Simulation, Space, Spaces,
    Step, Transition, Values, VectorEnv,
};
use rollick::{Environments, Purpose, Random};
use rollick_state::State;
use serde_json::{Value, json};

/// A random walk that ends when it strays, with a reward that depends on the action.
#[derive(Clone)]
pub struct Walk {
    pub action: Space,
    /// Whether the place comes in a Dict, beside a picture of it with channels first.
    pub has_image: bool,
    /// Whether one of three discrete actions is illegal, depending on the place.
    pub has_masks: bool,
}

impl Walk {
    fn illegal(place: &[f32; 3]) -> usize {
        (100.0 * place[2].abs()) as usize % 3
    }
}

impl Simulation for Walk {
    type State = [f32; 3];

    fn spaces(&self) -> Spaces {
        let mut observation = Space::floats(&[-9.0; 3], &[9.0; 3]);
        if self.has_image {
            let kind = Kind::Box { low: vec![0.0], high: vec![255.0] };
            let image = Space::Leaf(Leaf { dtype: DType::Uint8, shape: vec![2, 6, 7], kind });
            let parts = [("image".to_owned(), image), ("place".to_owned(), observation)];
            observation = Space::Dict(parts.into());
        }
        Spaces { observation, action: self.action.clone() }
    }

    fn start(&self, random: &mut Random) -> [f32; 3] {
        [0.0, 2.0, random.random()]
    }

    fn step(&self, place: &mut [f32; 3], action: &[f32], random: &mut Random) -> Transition {
        assert!(!self.has_masks || action[0] as usize != Self::illegal(place), "an illegal action");
        let reward = place[1] + action.iter().map(|a| (a + place[0]).sin()).sum::<f32>();
        place.iter_mut().for_each(|x| *x += random.random_range(-1.0..1.0));
        Transition { reward: reward.into(), terminated: place[0].abs() > 1.3 }
    }

    fn observe(&self, place: &[f32; 3], mut observation: Observation<'_>) {
        observation.floats(self.has_image.into()).copy_from_slice(place);
        if self.has_image {
            for (index, pixel) in observation.bytes(0).iter_mut().enumerate() {
                let wave = (index as f32 * place[index % 3]).sin();
                *pixel = ((1 + index / 42) as f32 * (60.0 + 60.0 * wave)) as u8;
            }
        }
        if self.has_masks {
            observation
                .mask(3)
                .copy_from_slice(&[0, 1, 2].map(|a| u8::from(a != Self::illegal(place))));
        }
    }
}

#[derive(Clone)]
pub struct Recording {
    pub walk: Walk,
    pub events: Arc<Mutex<Vec<Value>>>,
}

struct Recorded(Copies<Walk>, Recording);

fn describe(batch: &Batch) -> Value {
    let leaves = batch.leaves().iter().map(|values| match values {
        Values::Bytes(bytes) => json!(bytes),
        Values::Floats(floats) => json!(floats),
    });
    json!({ "leaves": leaves.collect::<Vec<_>>(), "masks": batch.masks() })
}

impl VectorEnv for Recorded {
    fn spaces(&self) -> &Spaces {
        self.0.spaces()
    }

    fn copies(&self) -> usize {
        self.0.copies()
    }

    fn reset(&mut self, seeds: &[u64], observations: &mut Batch) -> Result<(), EnvError> {
        self.0.reset(seeds, observations)
    }

    fn step(&mut self, actions: &[f32], step: &mut Step) -> Result<(), EnvError> {
        let before = step.observations.clone();
        self.0.step(actions, step)?;
        self.1.events.lock().unwrap().push(json!({
            "before": describe(&before),
            "actions": actions,
            "rewards": step.rewards,
            "outcomes": step.outcomes.iter().map(|outcome| format!("{outcome:?}")).collect::<Vec<_>>(),
            "next": describe(&step.observations),
            "final": describe(&step.final_observations),
        }));
        Ok(())
    }

    fn save(&self) -> Result<State<'_>, EnvError> {
        self.0.save()
    }

    fn restore(&mut self, state: &State<'_>) -> Result<Restored, EnvError> {
        self.0.restore(state)
    }
}

impl Environments for Recording {
    fn spaces(&mut self, _: &EnvConfig) -> rollick::Result<Spaces> {
        Ok(self.walk.spaces())
    }

    fn make(
        &mut self,
        config: &rollick::Config,
        _: Purpose,
    ) -> rollick::Result<Box<dyn VectorEnv>> {
        Ok(Box::new(Recorded(
            Copies::new(self.walk.clone(), config.env.n_envs, Some(6)),
            self.clone(),
        )))
    }
}
