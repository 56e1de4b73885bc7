//! Turns tiles whose lanes are rows into vectors whose lanes are features.

use pulp::Simd;

use super::Vectors;
use super::vector::floats;

/// Transposes a square of as many vectors as a vector has lanes.
#[inline(always)]
pub fn square<S: Simd>(from: Vectors<S>, to: Vectors<S>) {
    let lanes = S::F32_LANES;
    let (from, to) = (floats::<S>(&from[..lanes]), floats::<S>(&to[..lanes]));

    #[cfg(target_arch = "x86_64")]
    if lanes >= 8 {
        for row in (0..lanes).step_by(8) {
            for column in (0..lanes).step_by(8) {
                x86::eight_by_eight(
                    &from[row * lanes + column..],
                    &to[column * lanes + row..],
                    lanes,
                );
            }
        }
        return;
    }

    for row in 0..lanes {
        for column in 0..lanes {
            to[column * lanes + row].set(from[row * lanes + column].get());
        }
    }
}

#[cfg(target_arch = "x86_64")]
#[allow(unsafe_code)]
mod x86 {
    use std::arch::x86_64::*;
    use std::cell::Cell;

    #[inline(always)]
    pub fn eight_by_eight(from: &[Cell<f32>], to: &[Cell<f32>], stride: usize) {
        assert!(from.len().min(to.len()) >= 7 * stride + 8);
        let (from, to) = (from.as_ptr().cast::<f32>(), to.as_ptr().cast::<f32>().cast_mut());

        // SAFETY: the assertion covers all eight rows of both sides, which are cells and may be
        // written. Vectors of eight or more lanes are only chosen where AVX is present.
        unsafe {
            for column in [0, 4] {
                // Row r's four floats go in the low half and row r + 4's in the high half, so the
                // rest is a 4×4 transposition within each half.
                let mut rows = [_mm256_setzero_ps(); 4];
                for (row, pair) in rows.iter_mut().enumerate() {
                    let low = from.add(row * stride + column);
                    *pair = _mm256_loadu2_m128(low.add(4 * stride), low);
                }

                let [a, b, c, d] = rows;
                let (ab_low, ab_high) = (_mm256_unpacklo_ps(a, b), _mm256_unpackhi_ps(a, b));
                let (cd_low, cd_high) = (_mm256_unpacklo_ps(c, d), _mm256_unpackhi_ps(c, d));
                let to = to.add(column * stride);
                _mm256_storeu_ps(to, _mm256_shuffle_ps::<0x44>(ab_low, cd_low));
                _mm256_storeu_ps(to.add(stride), _mm256_shuffle_ps::<0xEE>(ab_low, cd_low));
                _mm256_storeu_ps(to.add(2 * stride), _mm256_shuffle_ps::<0x44>(ab_high, cd_high));
                _mm256_storeu_ps(to.add(3 * stride), _mm256_shuffle_ps::<0xEE>(ab_high, cd_high));
            }
        }
    }
}
