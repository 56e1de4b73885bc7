//! Orthogonal initialisation (Saxe, McClelland and Ganguli 2014).

use rand::RngExt;
use rand_distr::StandardNormal;
use rollick_state::Random;

/// A random row-major matrix whose rows, or columns if they are fewer, are orthogonal with length
/// `gain`.
pub fn orthogonal(rows: usize, columns: usize, gain: f64, random: &mut Random) -> Vec<f32> {
    let (count, len) = (rows.min(columns), rows.max(columns));
    let mut basis: Vec<f64> = (0..count * len).map(|_| random.sample(StandardNormal)).collect();

    // Gram–Schmidt, one finished vector after another.
    for index in 0..count {
        let (finished, rest) = basis.split_at_mut(index * len);
        let vector = &mut rest[..len];
        for earlier in finished.chunks(len) {
            let overlap = dot(vector, earlier);
            vector.iter_mut().zip(earlier).for_each(|(x, e)| *x -= overlap * e);
        }
        let norm = dot(vector, vector).sqrt();
        vector.iter_mut().for_each(|x| *x /= norm);
    }

    let position =
        |row, column| if rows <= columns { row * len + column } else { column * len + row };
    (0..rows * columns).map(|i| (gain * basis[position(i / columns, i % columns)]) as f32).collect()
}

/// Keeps eight sums, which the compiler may run as vectors.
fn dot(a: &[f64], b: &[f64]) -> f64 {
    let ((a, rest_of_a), (b, rest_of_b)) = (a.as_chunks::<8>(), b.as_chunks::<8>());
    let mut sums = [0.0; 8];
    let mut add = |a: &[f64], b: &[f64]| (0..a.len()).for_each(|at| sums[at] += a[at] * b[at]);
    a.iter().zip(b).for_each(|(a, b)| add(a, b));
    add(rest_of_a, rest_of_b);
    sums.iter().sum()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_shorter_side_is_orthogonal_with_the_given_length() {
        for (rows, columns, row_stride, step) in [(3, 21, 21, 1), (21, 3, 1, 3)] {
            let matrix = orthogonal(rows, columns, 2.0, &mut rollick_state::stream(0, "test"));
            for (a, b) in (0..9).map(|pair| (pair / 3, pair % 3)) {
                let at = |vector: usize, k: usize| matrix[vector * row_stride + k * step];
                let product: f32 = (0..21).map(|k| at(a, k) * at(b, k)).sum();
                assert!((product - if a == b { 4.0 } else { 0.0 }).abs() < 1e-5);
            }
        }
    }
}
