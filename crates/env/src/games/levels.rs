//! Small mazes, each fixed by a number, for measuring how a policy does on ones that it never saw.

use std::ops::Range;

use bytemuck::{Pod, Zeroable};
use rand::RngExt;
use rand::seq::index;
use rollick_state::{Random, stream};

use crate::{
    Canvas, Colour, DType, Kind, Leaf, Observation, Report, Simulation, Space, Spaces, Transition,
};

const WALL_CHANCE: f64 = 0.2;
/// Up, right, down and left.
const MOVES: [[isize; 2]; 4] = [[-1, 0], [0, 1], [1, 0], [0, -1]];
/// The brightest that a background texture gets, of 255.
const DIM: u8 = 76;
/// The pixels of a 3×3 glyph as bits, for the floor, a wall, the goal and the agent.
const GLYPHS: [u16; 4] = [0, 0b111_101_111, 0b101_010_101, 0b010_111_010];

/// Four moves, and 1 for reaching the goal, which ends the episode. Images are floats from 0 to 1.
#[derive(Clone, Debug)]
pub struct Levels {
    /// The levels that episodes are drawn from.
    pub levels: Range<u32>,
    /// How they are drawn.
    pub look: Look,
}

/// How a level is drawn.
#[derive(Clone, Debug)]
pub enum Look {
    /// 7×7 cells of one pixel: a red agent, a green goal and blue walls, on the level's own texture.
    Textured,
    /// 5×5 cells as 3×3 glyphs, in the colours of one of these palettes.
    Glyphs(Range<u32>),
}

/// A level, and where the agent is in it. Cells are numbered row by row.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Maze {
    walls: u64,
    agent: u8,
    goal: u8,
    padding: [u8; 6],
    /// A colour for each cell of a texture, or for each glyph.
    colours: [[u8; 3]; 64],
}

impl Levels {
    fn side(&self) -> usize {
        if matches!(self.look, Look::Textured) { 7 } else { 5 }
    }

    fn pixels_in_a_side(&self) -> usize {
        if matches!(self.look, Look::Textured) { 7 } else { 15 }
    }

    /// The colour of a pixel. They are numbered row by row.
    fn pixel(&self, maze: &Maze, index: usize) -> Colour {
        match self.look {
            Look::Textured => {
                let mut colour = maze.colours[index];
                colour.get_mut(3 - maze.thing_at(index)).into_iter().for_each(|own| *own = 255);
                colour
            }
            Look::Glyphs(_) => {
                let (row, column) = (index / 15, index % 15);
                let thing = maze.thing_at(row / 3 * 5 + column / 3);
                let is_lit = GLYPHS[thing] >> (row % 3 * 3 + column % 3) & 1 == 1;
                maze.colours[if is_lit { thing } else { 0 }]
            }
        }
    }

    /// A maze whose goal can be reached.
    fn level(&self, id: u32) -> Maze {
        let (mut random, cells) = (stream(id.into(), "level"), self.side().pow(2));
        loop {
            let mut maze = Maze::zeroed();
            let ends = index::sample_array::<_, 2>(&mut random, cells).expect("two cells");
            [maze.agent, maze.goal] = ends.map(|cell| cell as u8);
            for cell in (0..cells).filter(|cell| !ends.contains(cell)) {
                maze.walls |= u64::from(random.random_bool(WALL_CHANCE)) << cell;
            }
            if self.is_solvable(&maze) {
                maze.colours.as_flattened_mut().fill_with(|| random.random_range(0..=DIM));
                return maze;
            }
        }
    }

    fn is_solvable(&self, maze: &Maze) -> bool {
        let (mut seen, mut frontier) = (0u64, vec![maze.agent]);
        while let Some(cell) = frontier.pop() {
            if seen >> cell & 1 == 0 {
                seen |= 1 << cell;
                frontier.extend(MOVES.map(|step| self.moved(maze, cell, step)));
            }
        }
        seen >> maze.goal & 1 == 1
    }

    fn moved(&self, maze: &Maze, from: u8, [down, across]: [isize; 2]) -> u8 {
        let (side, cell) = (self.side(), usize::from(from));
        let [row, column] = [(cell / side, down), (cell % side, across)]
            .map(|(place, step)| place.saturating_add_signed(step).min(side - 1));
        let to = row * side + column;
        if maze.walls >> to & 1 == 1 { from } else { to as u8 }
    }
}

/// The colours of the floor and of the three glyphs, which each stand out from it.
fn palette(id: u32) -> [[u8; 3]; 4] {
    let mut random = stream(id.into(), "palette");
    let floor: [u8; 3] = random.random();
    let stands_out = |colour: &[u8; 3]| colour.iter().zip(floor).any(|(a, b)| a.abs_diff(b) >= 120);
    let mut colours = std::iter::repeat_with(|| random.random()).filter(stands_out);
    let [wall, goal, agent] = [(); 3].map(|()| colours.next().expect("endless colours"));
    [floor, wall, goal, agent]
}

impl Maze {
    /// 0 for the floor, 1 for a wall, 2 for the goal and 3 for the agent.
    fn thing_at(&self, cell: usize) -> usize {
        match cell as u8 {
            cell if cell == self.agent => 3,
            cell if cell == self.goal => 2,
            cell => (self.walls >> cell & 1) as usize,
        }
    }
}

impl Simulation for Levels {
    type State = Maze;

    fn spaces(&self) -> Spaces {
        let pixels = self.pixels_in_a_side();
        let (shape, kind) =
            (vec![pixels, pixels, 3], Kind::Box { low: vec![0.0], high: vec![1.0] });
        let observation = Space::Leaf(Leaf { dtype: DType::Float32, shape, kind });
        Spaces { observation, action: Space::discrete(MOVES.len()) }
    }

    fn start(&self, random: &mut Random) -> Maze {
        let mut maze = self.level(random.random_range(self.levels.clone()));
        if let Look::Glyphs(palettes) = &self.look {
            maze.colours[..4].copy_from_slice(&palette(random.random_range(palettes.clone())));
        }
        maze
    }

    fn step(&self, maze: &mut Maze, action: &[f32], _: &mut Random) -> Transition {
        maze.agent = self.moved(maze, maze.agent, MOVES[action[0] as usize]);
        let terminated = maze.agent == maze.goal;
        Transition { reward: terminated.into(), terminated }
    }

    fn observe(&self, maze: &Maze, mut observation: Observation<'_>) {
        for (index, pixel) in observation.floats(0).chunks_mut(3).enumerate() {
            let colour = self.pixel(maze, index);
            pixel.copy_from_slice(&colour.map(|level| f32::from(level) / 255.0));
        }
    }

    fn report(&self, maze: &Maze, report: &mut dyn FnMut(&str, f64)) {
        report(Report::SUCCESS, f64::from(maze.agent == maze.goal));
    }

    /// What the agent sees, enlarged.
    fn draw(&self, maze: &Maze) -> Option<Canvas> {
        let side = self.pixels_in_a_side();
        let mut canvas = Canvas::grid(side, side, 0.25);
        for index in 0..side * side {
            let place = Canvas::cell(index / side, index % side);
            canvas.block(place, [1.0; 2], self.pixel(maze, index));
        }
        Some(canvas)
    }
}
