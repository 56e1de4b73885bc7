//! Learning curves as SVG.

use std::error::Error;
use std::ops::Range;

use plotters::coord::Shift;
use plotters::coord::types::RangedCoordf64;
use plotters::prelude::*;

use crate::curve::{Bootstrap, Curve};
use crate::figures::{printable, tick};
use crate::report::{Ranking, Report, TOP_ARMS};

/// Coordinates are whole numbers, so a chart is drawn at about twice the size that it is shown at.
const SIZE: (u32, u32) = (960, 560);
const FONT: (&str, u32) = ("sans-serif", 34);
/// In the widest of the usual fonts.
const DIGIT_WIDTH: u32 = 18;
const TICKS: usize = 6;
const LEGEND_ROW: u32 = 42;
pub const MAX_POINTS: usize = 150;
/// Beyond this, the arithmetic of an axis would overflow.
const MAX_VALUE: f64 = 1e38;

/// Okabe and Ito's palette, which stays distinct under colour blindness, with a darker yellow.
const COLOURS: [RGBColor; TOP_ARMS] = [
    RGBColor(0, 114, 178),
    RGBColor(213, 94, 0),
    RGBColor(0, 158, 115),
    RGBColor(204, 121, 167),
    RGBColor(230, 159, 0),
    RGBColor(86, 180, 233),
    RGBColor(40, 40, 40),
    RGBColor(140, 130, 20),
];
const GREY: RGBColor = RGBColor(196, 196, 196);

type Area<'a> = DrawingArea<SVGBackend<'a>, Shift>;
type Drawn = Result<(), Box<dyn Error>>;

impl Report {
    /// The score's learning curves, with a chart and its legend for each environment.
    pub fn to_svg(&self) -> String {
        let height = |ranking: &Ranking| SIZE.1 + LEGEND_ROW * (ranking.top().len() as u32 + 2);
        svg((SIZE.0, self.rankings.iter().map(height).sum()), |mut rest| {
            for ranking in &self.rankings {
                let (own, below) = rest.split_vertically(height(ranking));
                let own =
                    own.titled(&printable(&format!("{}: {}", ranking.env, self.metric)), FONT)?;
                let (chart, legend) = own.split_vertically(SIZE.1);
                draw_curves(&chart, ranking, &self.metric, MAX_POINTS, &mut Bootstrap::default())?;
                draw_legend(&legend, ranking)?;
                rest = below;
            }
            Ok(())
        })
    }
}

/// One metric's chart, without a title or a legend.
pub fn bare(ranking: &Ranking, metric: &str, points: usize, bootstrap: &mut Bootstrap) -> String {
    svg(SIZE, |area| draw_curves(&area, ranking, metric, points, bootstrap))
}

pub fn colour(rank: usize) -> RGBColor {
    COLOURS.get(rank).copied().unwrap_or(GREY)
}

fn svg(size: (u32, u32), draw: impl FnOnce(Area<'_>) -> Drawn) -> String {
    let mut text = String::new();
    let area = SVGBackend::with_string(&mut text, size).into_drawing_area();
    area.fill(&WHITE)
        .map_err(Box::from)
        .and_then(|()| draw(area))
        .expect("a string takes anything");
    text
}

fn draw_curves(
    area: &Area<'_>,
    ranking: &Ranking,
    metric: &str,
    points: usize,
    bootstrap: &mut Bootstrap,
) -> Drawn {
    let curves: Vec<Curve> = ranking
        .entries
        .iter()
        .map(|entry| bootstrap.curve(&entry.arm.runs, metric, points))
        .collect();
    let lines: Vec<Vec<_>> = curves.iter().map(line).collect();
    let bands: Vec<Vec<_>> = curves.iter().take(TOP_ARMS).map(band).collect();

    let all = || lines.iter().chain(&bands).flatten();
    let last_step = all().map(|point| point.0).fold(1.0, f64::max);
    let values = span(all().map(|point| point.1));
    // Ticks are found by adding up, which misses zero by a rounding error.
    let noise = 1e-9 * (values.end - values.start);
    let y_label = |&value: &f64| tick(if value.abs() < noise { 0.0 } else { value });
    let ticks = RangedCoordf64::from(values.clone()).key_points(TICKS);
    let longest = ticks.iter().map(|value| y_label(value).len() as u32).fold(4, u32::max);
    let mut chart = ChartBuilder::on(area)
        .margin_top(20)
        .margin_right(3 * DIGIT_WIDTH)
        .margin_bottom(8)
        .x_label_area_size(84)
        .y_label_area_size(DIGIT_WIDTH * (longest + 1))
        .build_cartesian_2d(0.0..last_step, values)?;
    chart
        .configure_mesh()
        .x_labels(TICKS)
        .y_labels(TICKS)
        .max_light_lines(0)
        .bold_line_style(RGBColor(230, 230, 230).stroke_width(2))
        .axis_style(GREY.stroke_width(2))
        .label_style(FONT)
        .x_label_formatter(&|&step| tick(step))
        .y_label_formatter(&y_label)
        .x_desc("steps")
        .draw()?;

    for (rank, band) in bands.into_iter().enumerate().rev() {
        chart.draw_series([Polygon::new(band, colour(rank).mix(0.18))])?;
    }
    for (rank, line) in lines.into_iter().enumerate().rev() {
        let style = colour(rank).stroke_width(if rank < TOP_ARMS { 4 } else { 2 });
        // The dot at its end is all that shows of a run with one row.
        chart.draw_series(line.last().map(|&end| Circle::new(end, 5, style.filled())))?;
        chart.draw_series(LineSeries::new(line, style))?;
    }
    Ok(())
}

fn draw_legend(area: &Area<'_>, ranking: &Ranking) -> Drawn {
    for (rank, entry) in ranking.top().iter().enumerate() {
        let y = (rank as u32 * LEGEND_ROW) as i32 + 10;
        area.draw(&Rectangle::new([(30, y + 8), (70, y + 16)], colour(rank).filled()))?;
        area.draw(&Text::new(printable(&entry.arm.name), (84, y), FONT))?;
    }
    Ok(())
}

fn line(curve: &Curve) -> Vec<(f64, f64)> {
    curve.iter().map(|&(step, estimate)| (step, bounded(estimate.value))).collect()
}

/// Along the intervals' lower ends, and back along their upper ones.
fn band(curve: &Curve) -> Vec<(f64, f64)> {
    let edge = |end: usize| {
        curve.iter().filter_map(move |(step, own)| Some((*step, bounded(own.interval?[end]))))
    };
    edge(0).chain(edge(1).rev()).collect()
}

fn bounded(value: f64) -> f64 {
    if value.is_nan() { MAX_VALUE } else { value.clamp(-MAX_VALUE, MAX_VALUE) }
}

/// A range with some room around the values, even if they are all equal or there are none.
fn span(values: impl Iterator<Item = f64> + Clone) -> Range<f64> {
    let [low, high] = [f64::min, f64::max].map(|pick| values.clone().reduce(pick).unwrap_or(0.0));
    let room = (0.04 * (high - low)).max(1e-3 * high.abs());
    let room = if room < 1e-25 { 1.0 } else { room };
    low - room..high + room
}
