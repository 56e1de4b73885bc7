//! A ball falls straight down, and a paddle must be under it when it lands.

use rand::RngExt;
use rollick_state::Random;

use super::screen::Screen;
use crate::{Canvas, Observation, Simulation, Spaces, Transition};

const SCREEN: Screen = Screen { rows: 10, columns: 7, channels: 1 };
const FLOOR: u8 = SCREEN.rows - 1;

/// Move left (0), stay (1) or move right (2). The landing pays 1 for a catch and −1 for a miss.
#[derive(Clone, Copy, Debug)]
pub struct Catch {
    /// The ball falls in one of these two columns, or in one between them.
    pub columns: [u8; 2],
}

impl Simulation for Catch {
    /// The ball's row and column, then the paddle's column.
    type State = [u8; 3];

    fn spaces(&self) -> Spaces {
        SCREEN.spaces()
    }

    fn start(&self, random: &mut Random) -> [u8; 3] {
        let [a, b] = self.columns;
        [0, random.random_range(a.min(b)..=a.max(b)), SCREEN.columns / 2]
    }

    fn step(
        &self,
        [row, column, paddle]: &mut [u8; 3],
        action: &[f32],
        _: &mut Random,
    ) -> Transition {
        *paddle = SCREEN.move_paddle(*paddle, action);
        *row = row.saturating_add(1);

        let terminated = *row >= FLOOR;
        let score = if paddle == column { 1.0 } else { -1.0 };
        Transition { reward: if terminated { score } else { 0.0 }, terminated }
    }

    fn observe(&self, &[row, column, paddle]: &[u8; 3], observation: Observation<'_>) {
        SCREEN.light(observation, [[row, column, 0], [FLOOR, paddle, 0]]);
    }

    fn draw(&self, &[row, column, paddle]: &[u8; 3]) -> Option<Canvas> {
        Some(SCREEN.picture(paddle, [row, column]))
    }
}
