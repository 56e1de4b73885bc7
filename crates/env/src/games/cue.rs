//! A sign is shown once, and asked for later. Without memory, the best mean return is 0.

use rand::RngExt;
use rollick_state::Random;

use crate::{Canvas, Observation, Simulation, Space, Spaces, Transition};

/// Observations are `[cue, flag]`. The cue is ±1 at step 0, and the flag is 1 at step `delay`;
/// both are 0 otherwise. The answer to the flag earns cue × answer, and ends the episode.
#[derive(Clone, Copy, Debug)]
#[allow(missing_docs)]
pub enum Cue {
    /// The actions 0 and 1 answer −1 and +1.
    Discrete { delay: u16 },
    /// The action is the answer, from −1 to 1.
    Continuous { delay: u16 },
}

impl Cue {
    fn delay(self) -> u16 {
        let (Self::Discrete { delay } | Self::Continuous { delay }) = self;
        delay
    }

    fn is_flagged(self, age: f32) -> bool {
        age == f32::from(self.delay())
    }
}

impl Simulation for Cue {
    /// The cue, and the steps since it was shown.
    type State = [f32; 2];

    fn spaces(&self) -> Spaces {
        let action = match self {
            Self::Discrete { .. } => Space::discrete(2),
            Self::Continuous { .. } => Space::floats(&[-1.0], &[1.0]),
        };
        Spaces { observation: Space::floats(&[-1.0, 0.0], &[1.0, 1.0]), action }
    }

    fn start(&self, random: &mut Random) -> [f32; 2] {
        [if random.random() { 1.0 } else { -1.0 }, 0.0]
    }

    fn step(&self, [cue, age]: &mut [f32; 2], action: &[f32], _: &mut Random) -> Transition {
        let answer = match self {
            Self::Discrete { .. } => 2.0 * action[0] - 1.0,
            Self::Continuous { .. } => action[0].clamp(-1.0, 1.0),
        };

        let terminated = self.is_flagged(*age);
        *age += 1.0;
        Transition { reward: if terminated { f64::from(*cue * answer) } else { 0.0 }, terminated }
    }

    fn observe(&self, &[cue, age]: &[f32; 2], mut observation: Observation<'_>) {
        let shown = if age == 0.0 { cue } else { 0.0 };
        observation.floats(0).copy_from_slice(&[shown, f32::from(self.is_flagged(age))]);
    }

    /// A row of steps, with the cue above or below its start for as long as it is shown.
    fn draw(&self, &[cue, age]: &[f32; 2]) -> Option<Canvas> {
        let flagged = f64::from(self.delay());
        let mut canvas = Canvas::new([(flagged + 1.0) / 2.0, 0.0], [flagged + 3.0, 4.0], 0.4);
        canvas.line(&[[0.0; 2], [flagged + 1.0, 0.0]], 0.06, Canvas::SCENERY);
        canvas.line(&[[flagged, -1.0], [flagged, 1.0]], 0.12, Canvas::GOAL);

        let colour = if age == 0.0 { Canvas::OBJECT } else { Canvas::SCENERY };
        canvas.block([0.0, 1.2 * f64::from(cue)], [0.7; 2], colour);
        canvas.disc([age.into(), 0.0], 0.3, Canvas::AGENT);
        Some(canvas)
    }
}
