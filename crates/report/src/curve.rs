//! One metric of an arm over time: the interquartile mean of its runs, with an interval.

use std::collections::HashMap;

use crate::run::Run;
use crate::statistics::{Estimate, Statistic, mean, resamples};

/// Fewer than for a table's figure, since a band is only as exact as its pixels.
const RESAMPLES: usize = 1_000;

/// Steps, in order, each with an estimate from the runs that have come that far.
pub type Curve = Vec<(f64, Estimate)>;

/// Makes curves, and keeps its resamples from one to the next.
#[derive(Default)]
pub struct Bootstrap {
    resamples: HashMap<usize, Vec<Vec<u16>>>,
}

impl Bootstrap {
    /// A curve of at most `points`, which is two or more.
    pub fn curve(&mut self, runs: &[Run], metric: &str, points: usize) -> Curve {
        let series: Vec<Vec<_>> = runs.iter().map(|run| run.log.series(metric).collect()).collect();
        let steps = || series.iter().flatten().map(|&(step, _)| step);
        let (Some(first), Some(last)) = (steps().reduce(f64::min), steps().reduce(f64::max)) else {
            return Curve::new();
        };

        let points = series.iter().map(Vec::len).fold(2, usize::max).min(points);
        let gap = (last - first) / (points - 1) as f64;
        let grid = (0..points).map(|index| (first + index as f64 * gap).round().min(last));
        let estimate = |step| {
            let values: Vec<_> =
                series.iter().filter_map(|own| around(own, step, gap / 2.0)).collect();
            (!values.is_empty()).then(|| (step, self.estimate(&values)))
        };
        grid.filter_map(estimate).collect()
    }

    fn estimate(&mut self, values: &[f64]) -> Estimate {
        let draw = || resamples(values.len() as u16).take(RESAMPLES).collect();
        let resamples = self.resamples.entry(values.len()).or_insert_with(draw);
        Statistic::InterquartileMean.estimate_by(values, resamples.iter())
    }
}

/// The mean of the values within `reach` of a step, or else the straight line across it.
fn around(series: &[(f64, f64)], step: f64, reach: f64) -> Option<f64> {
    let start = series.partition_point(|point| point.0 < step - reach);
    let end = series.partition_point(|point| point.0 <= step + reach);
    if start < end {
        return Some(mean(series[start..end].iter().map(|point| point.1)));
    }

    let (&(before, from), &(after, to)) = (series.get(start.checked_sub(1)?)?, series.get(start)?);
    Some(from + (to - from) * (step - before) / (after - before))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_run_is_averaged_where_it_is_dense_joined_where_it_is_sparse_and_never_extended() {
        let series = [(10.0, 1.0), (11.0, 3.0), (31.0, 7.0)];
        let values = [5.0, 10.0, 16.0, 31.0, 40.0].map(|step| around(&series, step, 2.0));
        assert_eq!(values, [None, Some(2.0), Some(4.0), Some(7.0), None]);
    }
}
