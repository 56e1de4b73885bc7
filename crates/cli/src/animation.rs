//! Frames as a GIF that plays at the environment's own speed, over and over.

use gif::{Encoder, Repeat};
use rollick::env::{Colour, Frame};
use rollick::{Error, Result};

/// A GIF counts time in hundredths of a second, and browsers slow down any frame shorter than two.
const MIN_DELAY: u16 = 2;
const PAUSE_AT_THE_END: u16 = 100;
/// Smaller pictures are enlarged, by a whole factor, to about this many pixels.
const MIN_SIDE: usize = 240;
const MAX_SIDE: usize = 4_096;
/// How coarsely a picture with more than 256 colours is sampled for its palette.
const PALETTE_SPEED: i32 = 10;

#[derive(Default)]
pub struct Animation {
    encoder: Option<Encoder<Vec<u8>>>,
    /// What the frames written so far leave on the screen.
    shown: Option<Frame>,
    /// The latest frame, whose `seconds` include those of any that were skipped before it.
    waiting: Option<Frame>,
}

impl Animation {
    pub fn add(&mut self, mut frame: Frame) -> Result<()> {
        if let Some(earlier) = self.waiting.take() {
            if size(&earlier) != size(&frame) {
                return Err(Error::Input("the environment's pictures change their size".into()));
            }
            let delay = (earlier.seconds * 100.0 + 1e-6) as u16;
            let written = if delay < MIN_DELAY { 0 } else { delay };
            frame.seconds += earlier.seconds - f64::from(written) / 100.0;
            if written > 0 {
                self.write(earlier, written)?;
            }
        }
        self.waiting = Some(frame);
        Ok(())
    }

    pub fn finish(mut self) -> Result<Vec<u8>> {
        let last = self.waiting.take().expect("an episode has a first moment");
        self.write(last, PAUSE_AT_THE_END)?;
        self.encoder.expect("a frame was written").into_inner().map_err(unwritable)
    }

    /// Writes only the rectangle that has changed.
    fn write(&mut self, frame: Frame, delay: u16) -> Result<()> {
        let [width, height] = size(&frame);
        if width.min(height) == 0 || width.max(height) > MAX_SIDE {
            let problem =
                format!("a picture has 1 to {MAX_SIDE} pixels a side, not {width}×{height}");
            return Err(Error::Input(problem));
        }
        let zoom = (MIN_SIDE / width.max(height)).max(1);
        let zoomed = |length: usize| (length * zoom) as u16;

        let [left, top, right, bottom] = changed(self.shown.as_ref(), &frame);
        let rows = (top * zoom..bottom * zoom).map(|y| &frame.pixels[y / zoom * width..]);
        let pixels: Vec<Colour> =
            rows.flat_map(|row| (left * zoom..right * zoom).map(|x| row[x / zoom])).collect();
        let (across, down) = (zoomed(right - left), zoomed(bottom - top));
        let patch = gif::Frame::from_rgb_speed(across, down, pixels.as_flattened(), PALETTE_SPEED);
        let patch = gif::Frame { left: zoomed(left), top: zoomed(top), delay, ..patch };

        let encoder = match &mut self.encoder {
            Some(encoder) => encoder,
            none => {
                let mut encoder =
                    Encoder::new(Vec::new(), across, down, &[]).map_err(unwritable)?;
                encoder.set_repeat(Repeat::Infinite).map_err(unwritable)?;
                none.insert(encoder)
            }
        };
        self.shown = Some(frame);
        encoder.write_frame(&patch).map_err(unwritable)
    }
}

fn size(frame: &Frame) -> [usize; 2] {
    [frame.width, frame.pixels.len().checked_div(frame.width).unwrap_or(0)]
}

/// The left, top, right and bottom of a rectangle that holds every change, and at least one pixel.
fn changed(before: Option<&Frame>, after: &Frame) -> [usize; 4] {
    let [width, height] = size(after);
    let Some(before) = before else { return [0, 0, width, height] };

    let changes = (0..width * height).filter(|&index| before.pixels[index] != after.pixels[index]);
    let boxes =
        changes.map(|index| (index % width, index / width)).map(|(x, y)| [x, y, x + 1, y + 1]);
    let joined = boxes.reduce(|a, b| [a[0].min(b[0]), a[1], a[2].max(b[2]), b[3]]);
    joined.unwrap_or([0, 0, 1, 1])
}

fn unwritable(error: impl std::fmt::Display) -> Error {
    Error::Input(format!("these pictures make no GIF: {error}"))
}
