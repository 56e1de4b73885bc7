//! Pictures of environments, for people to watch.

use tiny_skia::{
    Color, FillRule, LineCap, LineJoin, Paint, PathBuilder, Pixmap, Rect, Stroke, Transform,
};

/// The most pixels across and down.
const SIZE: [f64; 2] = [400.0, 280.0];

/// One picture of an episode.
#[derive(Clone, Debug, PartialEq)]
pub struct Frame {
    /// The pixels in a row.
    pub width: usize,
    /// Row after row, from the top.
    pub pixels: Vec<Colour>,
    /// How long the picture stays on show.
    pub seconds: f64,
}

/// Red, green and blue.
pub type Colour = [u8; 3];

/// A place in a simulation's own units: rightwards, then upwards.
pub type Point = [f64; 2];

/// A picture that is being drawn. Shapes with coordinates that are not finite are left out.
pub struct Canvas {
    pixmap: Pixmap,
    transform: Transform,
    seconds: f64,
}

impl Canvas {
    /// For what does not move.
    pub const SCENERY: Colour = [176, 184, 196];
    /// For what the agent moves.
    pub const AGENT: Colour = [0, 114, 178];
    /// For other things that move.
    pub const OBJECT: Colour = [230, 126, 34];
    /// For what is rewarded.
    pub const GOAL: Colour = [0, 158, 115];

    /// A white picture of a region with this centre, width and height, to show for `seconds`.
    pub fn new([x, y]: Point, [width, height]: [f64; 2], seconds: f64) -> Self {
        let scale = (SIZE[0] / width).min(SIZE[1] / height);
        let [across, down] = [width, height].map(|length| (length * scale).round().max(1.0));
        let mut pixmap = Pixmap::new(across as u32, down as u32).expect("a size within SIZE");
        pixmap.fill(Color::WHITE);

        let transform = Transform::from_translate(-x as f32, -y as f32)
            .post_scale(scale as f32, -scale as f32)
            .post_translate(across as f32 / 2.0, down as f32 / 2.0);
        Self { pixmap, transform, seconds }
    }

    /// A white picture of a grid, with half a cell of margin. See [`Canvas::cell`].
    pub fn grid(rows: usize, columns: usize, seconds: f64) -> Self {
        let [x, y] = Self::cell(rows - 1, columns - 1);
        Self::new([x / 2.0, y / 2.0], [columns as f64 + 1.0, rows as f64 + 1.0], seconds)
    }

    /// The centre of a grid's cell, whose sides have length 1. Rows count from the top.
    pub fn cell(row: usize, column: usize) -> Point {
        [column as f64, -(row as f64)]
    }

    /// Joins the points, with round ends.
    pub fn line(&mut self, points: &[Point], thickness: f64, colour: Colour) {
        let mut path = PathBuilder::new();
        for &[x, y] in points {
            let add = if path.is_empty() { PathBuilder::move_to } else { PathBuilder::line_to };
            add(&mut path, x as f32, y as f32);
        }

        let (line_cap, line_join) = (LineCap::Round, LineJoin::Round);
        let stroke = Stroke { width: thickness as f32, line_cap, line_join, ..Stroke::default() };
        if let Some(path) = path.finish() {
            self.pixmap.stroke_path(&path, &paint(colour), &stroke, self.transform, None);
        }
    }

    /// Fills a circle.
    pub fn disc(&mut self, [x, y]: Point, radius: f64, colour: Colour) {
        if let Some(path) = PathBuilder::from_circle(x as f32, y as f32, radius as f32) {
            self.pixmap.fill_path(&path, &paint(colour), FillRule::Winding, self.transform, None);
        }
    }

    /// Fills an upright rectangle with this centre, width and height.
    pub fn block(&mut self, [x, y]: Point, [width, height]: [f64; 2], colour: Colour) {
        let [x, y, width, height] =
            [x - width / 2.0, y - height / 2.0, width, height].map(|number| number as f32);
        if let Some(rectangle) = Rect::from_xywh(x, y, width, height) {
            // Smoothed edges would show as seams between neighbours.
            let paint = Paint { anti_alias: false, ..paint(colour) };
            self.pixmap.fill_rect(rectangle, &paint, self.transform, None);
        }
    }
}

impl From<Canvas> for Frame {
    fn from(Canvas { pixmap, seconds, .. }: Canvas) -> Self {
        let pixels = pixmap.pixels().iter().map(|pixel| [pixel.red(), pixel.green(), pixel.blue()]);
        Self { width: pixmap.width() as usize, pixels: pixels.collect(), seconds }
    }
}

fn paint([red, green, blue]: Colour) -> Paint<'static> {
    let mut paint = Paint::default();
    paint.set_color_rgba8(red, green, blue, u8::MAX);
    paint
}
