//! Which bounds of an action are limits of the task, and which stand for "no bound".

use super::config::NetworkConfig;

/// Up to here a bound is always meant.
pub const ORDINARY: f64 = 1e6;

/// Whether the lower and the upper bound are meant. People write "no bound" as infinity, as the
/// limit of a number type, or as ±10ⁿ from a million up.
pub fn are_meant((low, high): (f64, f64), config: &NetworkConfig) -> [bool; 2] {
    let is_round = low == -high && high.log10().fract() == 0.0;
    let is_type_limit = |size: f64| size >= 1e18 || (size - f64::from(i32::MAX)).abs() <= 1.0;
    let is_open = |size: f64| config.is_format_1 || is_round || is_type_limit(size);
    [low, high].map(|bound| bound.abs() <= ORDINARY || !is_open(bound.abs()))
}

/// The centre and the scale that take a Gaussian's −1 to 1 into an action's range.
pub fn placement((low, high): (f64, f64), config: &NetworkConfig) -> (f64, f64) {
    let (width, unscaled) = (high - low, (0.0, 1.0));
    let spanning = (low + width / 2.0, width / 2.0);
    match are_meant((low, high), config) {
        _ if !config.scale_actions || width == 0.0 => unscaled,
        _ if width <= ORDINARY => spanning,
        _ if config.is_format_1 || (low, high) == (-ORDINARY, ORDINARY) => unscaled,
        [true, true] => spanning,
        // Far from zero, an unscaled Gaussian would always be clipped to the one bound.
        [true, false] if low > 1.0 => (2.0 * low, low),
        [false, true] if high < -1.0 => (2.0 * high, -high),
        _ => unscaled,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_range_is_spanned_unless_it_stands_for_no_bound() {
        let cases = [
            ((1e6, 3e6), (2e6, 1e6)),
            ((-2e6, 2e6), (0.0, 2e6)),
            ((0.0, 1e7), (5e6, 5e6)),
            ((50.0, f64::INFINITY), (100.0, 50.0)),
            ((0.0, f64::INFINITY), (0.0, 1.0)),
            ((-1e6, 1e6), (0.0, 1.0)),
            ((-1e9, 1e9), (0.0, 1.0)),
            ((0.0, f32::MAX.into()), (0.0, 1.0)),
            ((i32::MIN.into(), i32::MAX.into()), (0.0, 1.0)),
        ];
        for (bounds, expected) in cases {
            assert_eq!(placement(bounds, &NetworkConfig::default()), expected, "{bounds:?}");
        }
    }
}
