//! A ball falls straight down, and a paddle must be under it when it lands.

use rand::RngExt;
use rollick_state::Random;

use super::screen::Screen;
use crate::{Canvas, DType, Kind, Leaf, Observation, Simulation, Space, Spaces, Transition};

const SCREEN: Screen = Screen { rows: 10, columns: 7, channels: 1 };
const FLOOR: u8 = SCREEN.rows - 1;

/// Move left (0), stay (1) or move right (2). The landing earns 1 for a catch and −1 for a miss.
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

/// [`Catch`] in grey bytes, at the size of a preprocessed Atari frame.
#[derive(Clone, Copy, Debug)]
pub struct CatchPixels;

impl CatchPixels {
    const GAME: Catch = Catch { columns: [0, SCREEN.columns - 1] };
    const SIDE: usize = 84;
    const CELL_HEIGHT: usize = Self::SIDE / SCREEN.rows as usize;
    const CELL_WIDTH: usize = Self::SIDE / SCREEN.columns as usize;
}

impl Simulation for CatchPixels {
    type State = [u8; 3];

    fn spaces(&self) -> Spaces {
        let (shape, kind) =
            (vec![Self::SIDE, Self::SIDE, 1], Kind::Box { low: vec![0.0], high: vec![255.0] });
        Spaces {
            observation: Space::Leaf(Leaf { dtype: DType::Uint8, shape, kind }),
            ..SCREEN.spaces()
        }
    }

    fn start(&self, random: &mut Random) -> [u8; 3] {
        Self::GAME.start(random)
    }

    fn step(&self, state: &mut [u8; 3], action: &[f32], random: &mut Random) -> Transition {
        Self::GAME.step(state, action, random)
    }

    fn observe(&self, &[row, column, paddle]: &[u8; 3], mut observation: Observation<'_>) {
        let pixels = observation.bytes(0);
        pixels.fill(0);
        for [row, column] in [[row, column], [FLOOR, paddle]].map(|cell| cell.map(usize::from)) {
            let lines = pixels.chunks_mut(Self::SIDE).skip(row * Self::CELL_HEIGHT);
            let cells = lines.take(Self::CELL_HEIGHT).map(|line| line.chunks_mut(Self::CELL_WIDTH));
            cells.filter_map(|mut cells| cells.nth(column)).for_each(|cell| cell.fill(u8::MAX));
        }
    }

    fn draw(&self, state: &[u8; 3]) -> Option<Canvas> {
        Self::GAME.draw(state)
    }
}
