//! Running means and variances.

use rollick_state::{State, StateError};

/// Keeps a constant input from being divided by zero.
const VARIANCE_FLOOR: f64 = 1e-8;

/// The mean and population variance of each of several numbers, by Welford's method.
pub struct Moments {
    count: u64,
    means: Vec<f64>,
    /// Sums of squared distances from the mean.
    squares: Vec<f64>,
}

impl Moments {
    pub fn new(width: usize) -> Self {
        Self { count: 0, means: vec![0.0; width], squares: vec![0.0; width] }
    }

    pub fn is_empty(&self) -> bool {
        self.count == 0
    }

    pub fn count(&self) -> u64 {
        self.count
    }

    pub fn clear(&mut self) {
        self.count = 0;
        self.means.fill(0.0);
        self.squares.fill(0.0);
    }

    /// As if `count` rows had had these means and deviations.
    pub fn assume(&mut self, count: u64, means: &[f32], deviations: &[f32]) {
        self.count = count;
        self.means = means.iter().map(|&mean| mean.into()).collect();
        let floor = floor_for(&self.means, deviations.iter().map(|&each| f64::from(each).powi(2)));
        let square = |&deviation| (f64::from(deviation).powi(2) - floor).max(0.0);
        self.squares = deviations.iter().map(|each| count as f64 * square(each)).collect();
    }

    /// Counts the rows so far as `most` at most, so that later ones outweigh them.
    pub fn forget_beyond(&mut self, most: u64) {
        if self.count > most {
            let share = most as f64 / self.count as f64;
            self.squares.iter_mut().for_each(|square| *square *= share);
            self.count = most;
        }
    }

    /// The mean of the first number, if there has been any.
    pub fn mean(&self) -> Option<f64> {
        (!self.is_empty()).then(|| self.means[0])
    }

    /// Takes in whole rows.
    pub fn add<T: Copy + Into<f64>>(&mut self, rows: &[T]) {
        rows.chunks(self.means.len()).for_each(|row| self.add_row(row.iter()));
    }

    /// Takes in `[anything][number][run]` values, such as images with their channels first.
    pub fn add_runs<T: Copy + Into<f64>>(&mut self, values: &[T], run: usize) {
        if run == 1 {
            return self.add(values);
        }
        for planes in values.chunks(self.means.len() * run) {
            (0..run).for_each(|position| self.add_row(planes[position..].iter().step_by(run)));
        }
    }

    fn add_row<'a, T: Copy + Into<f64> + 'a>(&mut self, row: impl Iterator<Item = &'a T>) {
        self.count += 1;
        let weight = (self.count as f64).recip();
        for ((mean, square), &x) in self.means.iter_mut().zip(&mut self.squares).zip(row) {
            let delta = x.into() - *mean;
            *mean += weight * delta;
            *square += delta * (x.into() - *mean);
        }
    }

    pub fn means(&self) -> &[f64] {
        &self.means
    }

    pub fn deviation(&self, index: usize) -> f64 {
        (self.squares[index] / self.count as f64 + VARIANCE_FLOOR).sqrt()
    }

    /// Like [`Moments::deviation`] for every number, with a floor that tiny units do not drown in.
    pub fn deviations(&self) -> impl Iterator<Item = f64> {
        let variances = self.squares.iter().map(|square| square / self.count as f64);
        let floor = floor_for(&self.means, variances.clone());
        variances.map(move |variance| (variance + floor).sqrt())
    }

    pub fn save(&self) -> State<'_> {
        let mut state = State::default();
        state.put_one("count", self.count);
        state.put("means", &self.means);
        state.put("squares", &self.squares);
        state
    }

    pub fn restore(&mut self, state: &State<'_>) -> Result<(), StateError> {
        self.count = state.count("count")?;
        state.fill("means", &mut self.means)?;
        state.fill("squares", &mut self.squares)
    }
}

/// The floor falls with the largest mean square, once that is within a hundred floors of zero.
fn floor_for(means: &[f64], variances: impl Iterator<Item = f64>) -> f64 {
    let squares = means.iter().zip(variances).map(|(mean, variance)| mean * mean + variance);
    match squares.fold(0.0, f64::max) {
        largest @ 1e-60.. => VARIANCE_FLOOR.min(largest / 100.0),
        _ => VARIANCE_FLOOR,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn batches_merge_into_the_population_moments() {
        let mut moments = Moments::new(1);
        moments.add(&[1.0, 2.0]);
        moments.add(&[3.0, 4.0, 5.0]);
        assert_eq!(moments.means(), [3.0]);
        assert!((moments.deviation(0).powi(2) - 2.0).abs() < 1e-7);
    }

    #[test]
    fn forgotten_rows_weigh_as_fewer_of_the_same_kind() {
        let mut moments = Moments::new(1);
        moments.add(&[1.0, 3.0].repeat(50));
        moments.forget_beyond(2);
        moments.add(&[5.0, 7.0]);
        assert_eq!(moments.means(), [4.0]);
        assert!((moments.deviation(0).powi(2) - 5.0).abs() < 1e-7);
    }

    #[test]
    fn tiny_units_keep_their_deviation() {
        let mut moments = Moments::new(1);
        moments.add(&[-3e-6, 3e-6]);
        assert!(moments.deviations().all(|deviation| (deviation / 3e-6 - 1.0).abs() < 0.01));
    }

    #[test]
    fn a_large_offset_costs_no_precision() {
        let mut moments = Moments::new(2);
        moments.add(&[1e9 - 1.0, 0.0, 1e9 + 1.0, 6.0]);
        assert!(
            (moments.deviation(0) - 1.0).abs() < 1e-7 && (moments.deviation(1) - 3.0).abs() < 1e-7
        );
    }
}
