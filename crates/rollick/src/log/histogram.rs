//! The spread of many numbers, in TensorBoard's form.

use prost::Message;

const BUCKETS: usize = 30;

pub struct Histogram {
    pub name: String,
    pub buckets: Buckets,
}

/// Buckets of equal width, from the smallest number to the largest.
#[derive(Message)]
pub struct Buckets {
    #[prost(double, tag = "1")]
    min: f64,
    #[prost(double, tag = "2")]
    max: f64,
    #[prost(double, tag = "3")]
    count: f64,
    #[prost(double, tag = "4")]
    sum: f64,
    #[prost(double, tag = "5")]
    sum_of_squares: f64,
    #[prost(double, repeated, tag = "6")]
    upper_edges: Vec<f64>,
    #[prost(double, repeated, tag = "7")]
    counts: Vec<f64>,
}

impl Histogram {
    /// The histogram of the finite values, if there are any.
    pub fn of(name: &str, values: impl Iterator<Item = f32> + Clone) -> Option<Self> {
        let values = values.filter(|value| value.is_finite()).map(f64::from);
        let (min, max) = (values.clone().reduce(f64::min)?, values.clone().reduce(f64::max)?);
        let len = if min < max { BUCKETS } else { 1 };
        let width = (max - min) / len as f64;

        let upper_edges = (1..=len).map(|bucket| min + bucket as f64 * width).collect();
        let mut buckets =
            Buckets { min, max, upper_edges, counts: vec![0.0; len], ..Buckets::default() };
        for value in values {
            buckets.counts[(((value - min) / width) as usize).min(len - 1)] += 1.0;
            buckets.count += 1.0;
            buckets.sum += value;
            buckets.sum_of_squares += value * value;
        }
        Some(Self { name: name.to_owned(), buckets })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_value_falls_in_its_bucket() {
        let buckets = Histogram::of("x", [0.0, 0.5, 14.5, 30.0].into_iter()).unwrap().buckets;
        assert_eq!([buckets.counts[0], buckets.counts[14], buckets.counts[29]], [2.0, 1.0, 1.0]);
        assert_eq!((buckets.counts.iter().sum::<f64>(), buckets.sum), (4.0, 45.0));
        assert_eq!(Histogram::of("x", [7.0; 5].into_iter()).unwrap().buckets.counts, [5.0]);
    }
}
