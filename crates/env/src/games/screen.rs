//! The grid on which a ball and a paddle move.

use crate::{Canvas, Observation, Space, Spaces};

/// An image of booleans, as `[row][column][channel]`.
pub struct Screen {
    pub rows: u8,
    pub columns: u8,
    pub channels: u8,
}

impl Screen {
    /// The image, and the paddle's three moves.
    pub fn spaces(&self) -> Spaces {
        let shape = [self.rows, self.columns, self.channels].map(usize::from);
        Spaces { observation: Space::booleans(&shape), action: Space::discrete(3) }
    }

    /// The column beside this one. A wall holds back what would leave the screen.
    pub fn beside(&self, column: u8, shift: i8) -> u8 {
        column.saturating_add_signed(shift).min(self.columns - 1)
    }

    /// The paddle's column after moving left (0), staying (1) or moving right (2).
    pub fn move_paddle(&self, column: u8, action: &[f32]) -> u8 {
        self.beside(column, (action[0] - 1.0) as i8)
    }

    /// A picture of the court, with the paddle in a column and the ball in a cell.
    pub fn picture(&self, paddle: u8, [row, column]: [u8; 2]) -> Canvas {
        let [rows, columns] = [self.rows, self.columns].map(usize::from);
        let mut canvas = Canvas::grid(rows, columns, 0.12);
        let [right, bottom] = Canvas::cell(rows, columns);
        let walls = [[0.0, bottom], [0.0, 0.0], [right, 0.0], [right, bottom]];
        canvas.line(&walls.map(|[x, y]| [x - 0.5, y + 0.5]), 0.08, Canvas::SCENERY);

        let [x, y] = Canvas::cell(rows - 1, paddle.into());
        canvas.block([x, y - 0.45], [1.0, 0.25], Canvas::AGENT);
        canvas.disc(Canvas::cell(row.into(), column.into()), 0.32, Canvas::OBJECT);
        canvas
    }

    /// Lights these `[row, column, channel]` cells and no others.
    #[inline]
    pub fn light(
        &self,
        mut observation: Observation<'_>,
        cells: impl IntoIterator<Item = [u8; 3]>,
    ) {
        let [columns, channels] = [self.columns, self.channels].map(usize::from);
        let pixels = observation.bytes(0);
        pixels.fill(0);

        cells.into_iter().for_each(|cell| {
            let [row, column, channel] = cell.map(usize::from);
            // A state that was read from a file may lie off the screen.
            if let Some(pixel) = pixels.get_mut((row * columns + column) * channels + channel) {
                *pixel = 1;
            }
        });
    }
}
