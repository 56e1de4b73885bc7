//! A ball moves diagonally between a paddle and three rows of bricks.

use bytemuck::{Pod, Zeroable};
use rand::RngExt;
use rollick_state::Random;

use super::screen::Screen;
use crate::{Canvas, Observation, Simulation, Spaces, Transition};

const SCREEN: Screen = Screen { rows: 10, columns: 10, channels: 4 };
const FLOOR: u8 = SCREEN.rows - 1;
const FIRST_BRICK_ROW: u8 = 1;
const BRICK_ROWS: u8 = 3;
const ALL_BRICKS: u32 = (1 << (BRICK_ROWS * SCREEN.columns)) - 1;

const PADDLE: u8 = 0;
const BALL: u8 = 1;
const TRAIL: u8 = 2;
const BRICK: u8 = 3;

/// Move left (0), stay (1) or move right (2). Each brick earns 1, until the ball is missed.
///
/// The image's channels are the paddle, the ball, the ball's previous cell and the bricks. Cleared
/// bricks come back when the paddle next returns the ball.
#[derive(Clone, Copy, Debug)]
pub struct Bricks;

/// Where everything is.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct BricksState {
    /// A bit for each brick, row by row.
    bricks: u32,
    row: u8,
    column: u8,
    /// The ball's previous row and column.
    trail: [u8; 2],
    /// The ball's direction, as ±1 each way.
    down: i8,
    right: i8,
    paddle: u8,
    padding: u8,
}

impl Simulation for Bricks {
    type State = BricksState;

    fn spaces(&self) -> Spaces {
        SCREEN.spaces()
    }

    /// The ball falls from under the bricks, with the paddle below it.
    fn start(&self, random: &mut Random) -> BricksState {
        let column = random.random_range(0..SCREEN.columns);
        let mut state = BricksState {
            bricks: ALL_BRICKS,
            row: FIRST_BRICK_ROW + BRICK_ROWS - 1,
            column,
            down: 1,
            right: either_way(random),
            ..BricksState::zeroed()
        };
        state.move_ball();
        BricksState { paddle: state.column, ..state }
    }

    fn step(&self, state: &mut BricksState, action: &[f32], random: &mut Random) -> Transition {
        state.paddle = SCREEN.move_paddle(state.paddle, action);
        state.move_ball();
        let reward = f64::from(state.break_brick());

        let has_landed = state.row >= FLOOR;
        let is_returned = has_landed && state.column == state.paddle;
        if is_returned {
            // A fixed bounce could settle into an orbit that misses the last bricks.
            (state.down, state.right) = (-1, either_way(random));
            if state.bricks == 0 {
                state.bricks = ALL_BRICKS;
            }
        }
        Transition { reward, terminated: has_landed && !is_returned }
    }

    fn observe(&self, state: &BricksState, observation: Observation<'_>) {
        let moving = [
            [FLOOR, state.paddle, PADDLE],
            [state.row, state.column, BALL],
            [state.trail[0], state.trail[1], TRAIL],
        ];
        let bricks = state.bricks().map(|[row, column]| [row, column, BRICK]);
        SCREEN.light(observation, moving.into_iter().chain(bricks));
    }

    fn draw(&self, state: &BricksState) -> Option<Canvas> {
        let mut canvas = SCREEN.picture(state.paddle, [state.row, state.column]);
        for [row, column] in state.bricks() {
            canvas.block(Canvas::cell(row.into(), column.into()), [0.85, 0.7], Canvas::GOAL);
        }
        Some(canvas)
    }
}

impl BricksState {
    /// The row and column of each brick that stands.
    fn bricks(&self) -> impl Iterator<Item = [u8; 2]> {
        (0..BRICK_ROWS * SCREEN.columns)
            .filter(|bit| self.bricks >> bit & 1 == 1)
            .map(|bit| [FIRST_BRICK_ROW + bit / SCREEN.columns, bit % SCREEN.columns])
    }

    /// Turning at a side wall costs the sideways move, so the ball can reach every cell.
    fn move_ball(&mut self) {
        self.trail = [self.row, self.column];
        if self.row == 0 {
            self.down = 1;
        }
        self.row = self.row.saturating_add_signed(self.down);

        let column = SCREEN.beside(self.column, self.right);
        if column == self.column {
            self.right = -self.right.signum();
        }
        self.column = column;
    }

    /// Removes the brick in the ball's cell, if there is one, and turns the ball back.
    fn break_brick(&mut self) -> bool {
        let row = self.row.wrapping_sub(FIRST_BRICK_ROW);
        let brick = if row < BRICK_ROWS { 1 << (row * SCREEN.columns + self.column) } else { 0 };

        let is_hit = self.bricks & brick != 0;
        if is_hit {
            self.bricks ^= brick;
            self.down = -self.down.signum();
        }
        is_hit
    }
}

fn either_way(random: &mut Random) -> i8 {
    if random.random() { 1 } else { -1 }
}
