//! A maze with one reward, far from the start. A random walk finds it about once in 85,000 episodes.
//!
//! ```text
//! ┌─────┬─────┬─────┐
//! │S    ╵     ╵     │
//! │     ╷     ╷     │
//! ├─────┼─╴ ╶─┼─╴ ╶─┤
//! │     ╵     ╵     │
//! │     ╷     ╷     │
//! ├─╴ ╶─┼─────┼─────┤
//! │     ╵     ╵     │
//! │     ╷     ╷    G│
//! └─────┴─────┴─────┘
//! ```

use bytemuck::{Pod, Zeroable};
use rand::RngExt;
use rollick_state::Random;

use crate::{Canvas, Colour, Observation, Report, Simulation, Space, Spaces, Transition};

const SIDE: usize = 15;
const ROOM: usize = 5;
const GOAL: Cell = [SIDE - 1; 2];
const TV_BITS: usize = 16;
/// Up, right, down and left.
const MOVES: [[isize; 2]; 4] = [[-1, 0], [0, 1], [1, 0], [0, -1]];
/// The rooms with no door to the room below.
const SHUT_BELOW: [Cell; 3] = [[0, 0], [1, 1], [1, 2]];

/// A row and a column.
type Cell = [usize; 2];

/// Nine rooms of 5×5 cells, with doors in the middle of their walls. The observation is the row
/// and the column, each one-hot. Reaching the far corner earns 1 and ends the episode.
#[derive(Clone, Copy, Debug)]
pub enum Rooms {
    /// Four moves.
    Quiet,
    /// 16 more inputs, and a fifth action that refills them with random bits.
    WithTv,
}

/// One episode so far.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct RoomsState {
    cell: [u16; 2],
    /// For each row, a bit for each column that has been visited.
    visited: [u16; SIDE],
    picture: u16,
    steps: u32,
    switchings: u32,
}

impl RoomsState {
    /// Inside the maze, whatever a damaged checkpoint holds.
    fn cell(&self) -> Cell {
        self.cell.map(|x| usize::from(x).min(SIDE - 1))
    }
}

impl Rooms {
    /// The move that starts a shortest path from a cell to the goal.
    pub fn best_move(from: [usize; 2]) -> usize {
        let mut distances = [[usize::MAX; SIDE]; SIDE];
        let mut frontier = std::collections::VecDeque::from([(GOAL, 0)]);
        while let Some((cell @ [row, column], distance)) = frontier.pop_front() {
            if distance < distances[row][column] {
                distances[row][column] = distance;
                frontier.extend(MOVES.map(|step| (moved(cell, step), distance + 1)));
            }
        }

        let distance_after = |&action: &usize| {
            let [row, column] = moved(from, MOVES[action]);
            distances[row][column]
        };
        (0..MOVES.len()).min_by_key(distance_after).expect("there are moves")
    }

    fn has_tv(self) -> bool {
        matches!(self, Self::WithTv)
    }
}

/// Where a move leads. A wall leaves the agent where it was.
fn moved(from: Cell, step: [isize; 2]) -> Cell {
    let to = [0, 1].map(|axis| from[axis].saturating_add_signed(step[axis]).min(SIDE - 1));
    let (here, there) = (from.map(|x| x / ROOM), to.map(|x| x / ROOM));

    let is_vertical = step[0] != 0;
    let faces_door = from[usize::from(is_vertical)] % ROOM == ROOM / 2;
    let is_shut = is_vertical && SHUT_BELOW.contains(&here.min(there));
    if here == there || faces_door && !is_shut { to } else { from }
}

impl Simulation for Rooms {
    type State = RoomsState;

    fn spaces(&self) -> Spaces {
        let inputs = 2 * SIDE + if self.has_tv() { TV_BITS } else { 0 };
        Spaces {
            observation: Space::floats(&vec![0.0; inputs], &vec![1.0; inputs]),
            action: Space::discrete(MOVES.len() + usize::from(self.has_tv())),
        }
    }

    fn start(&self, _: &mut Random) -> RoomsState {
        let mut state = RoomsState::zeroed();
        state.visited[0] = 1;
        state
    }

    fn step(&self, state: &mut RoomsState, action: &[f32], random: &mut Random) -> Transition {
        let mut cell = state.cell();
        match MOVES.get(action[0] as usize) {
            Some(&step) => cell = moved(cell, step),
            None => (state.picture, state.switchings) = (random.random(), state.switchings + 1),
        }

        state.cell = cell.map(|x| x as u16);
        state.visited[cell[0]] |= 1 << cell[1];
        state.steps += 1;
        Transition { reward: f64::from(cell == GOAL), terminated: cell == GOAL }
    }

    fn observe(&self, state: &RoomsState, mut observation: Observation<'_>) {
        let (place, tv) = observation.floats(0).split_at_mut(2 * SIDE);
        let [row, column] = state.cell();
        place.fill(0.0);
        (place[row], place[SIDE + column]) = (1.0, 1.0);
        tv.iter_mut()
            .zip(0..)
            .for_each(|(input, bit)| *input = f32::from(state.picture >> bit & 1));
    }

    fn report(&self, state: &RoomsState, report: &mut dyn FnMut(&str, f64)) {
        let cells: u32 = state.visited.iter().map(|row| row.count_ones()).sum();
        report(Report::SUCCESS, f64::from(state.cell() == GOAL));
        report("coverage", f64::from(cells) / (SIDE * SIDE) as f64);
        if self.has_tv() {
            report("tv_share", f64::from(state.switchings) / f64::from(state.steps));
        }
    }

    /// The maze with the cells seen so far, and any TV beside it.
    fn draw(&self, state: &RoomsState) -> Option<Canvas> {
        const SEEN: Colour = [222, 237, 247];
        let mut canvas = Canvas::grid(SIDE, SIDE + if self.has_tv() { 5 } else { 0 }, 0.08);
        let cells = || (0..SIDE * SIDE).map(|index| [index / SIDE, index % SIDE]);
        let centre = |[row, column]: Cell| Canvas::cell(row, column);

        for cell in cells().filter(|&[row, column]| state.visited[row] >> column & 1 == 1) {
            canvas.block(centre(cell), [1.0; 2], SEEN);
        }
        for cell in cells() {
            for step in MOVES.into_iter().filter(|&step| moved(cell, step) == cell) {
                let ([x, y], [down, right]) = (centre(cell), step.map(|each| each as f64 / 2.0));
                let ends = [1.0, -1.0].map(|way| [x + right + way * down, y - down + way * right]);
                canvas.line(&ends, 0.15, Canvas::SCENERY);
            }
        }
        for bit in (0..TV_BITS).filter(|_| self.has_tv()) {
            let colour = if state.picture >> bit & 1 == 1 { Canvas::OBJECT } else { SEEN };
            canvas.block(centre([bit / 4, SIDE + 1 + bit % 4]), [1.0; 2], colour);
        }

        canvas.block(centre(GOAL), [0.7; 2], Canvas::GOAL);
        canvas.disc(centre(state.cell()), 0.35, Canvas::AGENT);
        Some(canvas)
    }
}
