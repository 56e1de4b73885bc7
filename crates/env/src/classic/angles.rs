//! Trigonometry with no branch and no call, so that copies step side by side in vectors.
//!
//! It also gives the same bits on every system, which the C library's does not.

use std::f64::consts::{FRAC_2_PI, FRAC_PI_2, TAU};

/// Adding this leaves a number's nearest integer in the last bits of the sum.
const ROUNDER: f64 = 1.5 * (1u64 << 52) as f64;

/// π/2 as a sum. The first term is short, so that its multiples are exact.
const QUARTER_TURN: [f64; 3] = {
    let head = f64::from_bits(FRAC_PI_2.to_bits() >> 27 << 27);
    [head, FRAC_PI_2 - head, 6.123_233_995_736_766e-17]
};

/// The sine and the cosine, within 10⁻¹⁵ for angles of up to 10⁷.
#[inline(always)]
pub fn sin_cos(angle: f64) -> (f64, f64) {
    let rounded = angle * FRAC_2_PI + ROUNDER;
    let (quarters, quadrant) = (rounded - ROUNDER, rounded.to_bits());
    let x = QUARTER_TURN.iter().fold(angle, |rest, term| rest - quarters * term);

    let (sin, cos) = (x * series(x * x, const { taylor(1) }), series(x * x, const { taylor(0) }));
    let (sin, cos) = if quadrant & 1 == 1 { (cos, -sin) } else { (sin, cos) };
    if quadrant & 2 == 2 { (-sin, -cos) } else { (sin, cos) }
}

#[inline(always)]
pub fn sin(angle: f64) -> f64 {
    sin_cos(angle).0
}

#[inline(always)]
pub fn cos(angle: f64) -> f64 {
    sin_cos(angle).1
}

/// The same direction, from −π to π.
#[inline(always)]
pub fn wrap(angle: f64) -> f64 {
    angle - TAU * (angle / TAU + ROUNDER - ROUNDER)
}

/// The coefficients of every other power from `first` on: 1/first!, −1/(first + 2)!, and so on.
const fn taylor(first: usize) -> [f64; 9] {
    let (mut coefficients, mut term) = ([1.0; 9], 1);
    while term < coefficients.len() {
        let power = first + 2 * term;
        coefficients[term] = -coefficients[term - 1] / (power * (power - 1)) as f64;
        term += 1;
    }
    coefficients
}

#[inline(always)]
fn series(x: f64, [rest @ .., last]: [f64; 9]) -> f64 {
    rest.iter().rev().fold(last, |sum, coefficient| sum * x + coefficient)
}

#[cfg(test)]
mod tests {
    use std::f64::consts::PI;

    use super::*;

    #[test]
    fn sines_and_cosines_are_the_standard_librarys() {
        for scale in [1e-9, 1e-3, PI / 64.0, 0.731, 997.3] {
            for angle in (-10_000..=10_000).map(|step| f64::from(step) * scale) {
                let (sin, cos) = sin_cos(angle);
                assert!(
                    (sin - angle.sin()).abs().max((cos - angle.cos()).abs()) < 1e-15,
                    "{angle}"
                );
                assert!(wrap(angle).abs() < PI + 1e-8 && (wrap(angle).sin() - sin).abs() < 1e-8);
            }
        }
    }
}
