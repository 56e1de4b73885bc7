//! The grid on which a ball and a paddle move.

use crate::{Observation, Space, Spaces};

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

    /// Lights these `[row, column, channel]` cells and no others.
    #[inline]
    pub fn draw(&self, mut observation: Observation<'_>, cells: impl IntoIterator<Item = [u8; 3]>) {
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
