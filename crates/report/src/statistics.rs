//! Summaries of a few scores, after Agarwal et al. 2021, "Deep RL at the edge of the statistical
//! precipice".

use std::ops::Range;

use rand::RngExt;
use rollick::{Error, Result};

const RESAMPLES: usize = 10_000;
/// The share of resamples that lies beyond each end of an interval.
const TAIL: f64 = 0.025;

/// A mean of the sorted scores, with more or less cut from both ends.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Statistic {
    /// Of all scores.
    Mean,
    /// Without the lowest quarter and the highest, each rounded down.
    InterquartileMean,
    /// Of the middle one or two.
    Median,
}

/// A statistic's value.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Estimate {
    /// For the scores as they are.
    pub value: f64,
    /// The 95% percentile bootstrap interval. One score has none.
    pub interval: Option<[f64; 2]>,
}

impl Statistic {
    /// The statistic of up to 65,535 finite scores. Equal scores, in any order, give equal results.
    pub fn estimate(self, scores: &[f64]) -> Result<Estimate> {
        let is_finite = scores.iter().all(|score| score.is_finite());
        match u16::try_from(scores.len()) {
            Ok(count @ 1..) if is_finite => {
                Ok(self.estimate_by(scores, resamples(count).take(RESAMPLES)))
            }
            _ => Err(Error::Input("scores must be from 1 to 65,535 finite numbers".into())),
        }
    }

    /// The statistic alone, of at least one score.
    pub(crate) fn of(self, scores: &[f64]) -> f64 {
        mean(sorted(scores.to_vec())[self.kept(scores.len())].iter().copied())
    }

    pub(crate) fn estimate_by(
        self,
        scores: &[f64],
        resamples: impl Iterator<Item = impl AsRef<[u16]>>,
    ) -> Estimate {
        let (scores, kept) = (sorted(scores.to_vec()), self.kept(scores.len()));
        let of =
            |ranks: &[u16]| mean(ranks[kept.clone()].iter().map(|&rank| scores[usize::from(rank)]));

        let interval = (scores.len() > 1).then(|| {
            let values = sorted(resamples.map(|ranks| of(ranks.as_ref())).collect());
            [TAIL, 1.0 - TAIL].map(|share| values[(share * values.len() as f64) as usize])
        });
        Estimate { value: self.of(&scores), interval }
    }

    fn kept(self, count: usize) -> Range<usize> {
        let cut = match self {
            Self::Mean => 0,
            Self::InterquartileMean => count / 4,
            Self::Median => (count - 1) / 2,
        };
        cut..count - cut
    }
}

/// The chance that one of `ours` is above one of `theirs`, with a tie counting half.
pub(crate) fn probability_of_higher(ours: &[f64], theirs: &[f64]) -> f64 {
    let wins = |&our: &f64| {
        mean(theirs.iter().map(|&their| if our == their { 0.5 } else { f64::from(our > their) }))
    };
    mean(ours.iter().map(wins))
}

/// Endless draws with replacement. Each is of ranks, in order, so no resample of scores needs sorting.
pub(crate) fn resamples(count: u16) -> impl Iterator<Item = Vec<u16>> {
    let mut random = rollick::stream(0, "bootstrap");
    std::iter::repeat_with(move || {
        let mut ranks: Vec<_> = (0..count).map(|_| random.random_range(0..count)).collect();
        ranks.sort_unstable();
        ranks
    })
}

pub(crate) fn mean(values: impl ExactSizeIterator<Item = f64>) -> f64 {
    let count = values.len() as f64;
    values.sum::<f64>() / count
}

fn sorted(mut values: Vec<f64>) -> Vec<f64> {
    values.sort_unstable_by(f64::total_cmp);
    values
}
