//! Gradient clipping, the optimisers' steps and blending, over flat, padded buffers.

use pulp::Simd;

use super::vector::Vector;
use crate::{Adam, RmsProp};

/// Moments below this become zero: an unused weight's would decay into slow subnormal numbers.
const NEGLIGIBLE: f32 = 1e-30;

pub fn sum_of_squares<S: Simd>(simd: S, values: &[f32]) -> f32 {
    vectorized!(simd, {
        let mut sums = [Vector::splat(simd, 0.0); 4];
        for chunk in S::as_simd_f32s(values).0.chunks(sums.len()) {
            for (sum, &x) in sums.iter_mut().zip(chunk) {
                *sum = Vector(simd, x).mul_add(Vector(simd, x), *sum);
            }
        }
        ((sums[0] + sums[1]) + (sums[2] + sums[3])).sum()
    })
}

/// Moves `target` a fraction of the way to `source`.
pub fn blend<S: Simd>(simd: S, target: &mut [f32], source: &[f32], rate: f32) {
    // The formula would round, and keep a NaN in the target.
    if rate == 1.0 {
        return target.copy_from_slice(source);
    }

    let (targets, sources) = (S::as_mut_simd_f32s(target).0, S::as_simd_f32s(source).0);
    vectorized!(simd, {
        for (target, &source) in targets.iter_mut().zip(sources) {
            let old = Vector(simd, *target);
            *target = (Vector(simd, source) - old).mul_add(rate, old).1;
        }
    })
}

/// The factor that shortens a gradient of length `norm` to at most `max_norm`.
fn clip(max_norm: f64, norm: f32) -> f32 {
    (max_norm / (f64::from(norm) + 1e-6)).min(1.0) as f32
}

/// The factors of one step, with the clipping and both bias corrections folded in.
#[derive(Clone, Copy)]
pub struct AdamStep {
    clip: f32,
    l2: f32,
    /// `1 − β` for each moment.
    rates: (f32, f32),
    /// The share of each weight that decay leaves.
    kept: f32,
    root_correction: f32,
    epsilon: f32,
    step_size: f32,
}

impl AdamStep {
    pub fn new(rule: Adam, learning_rate: f64, count: f32, norm: f32) -> Self {
        let correction = |beta: f64| 1.0 - beta.powf(count.into());
        Self {
            clip: clip(rule.max_norm, norm),
            l2: rule.l2 as f32,
            rates: ((1.0 - rule.betas.0) as f32, (1.0 - rule.betas.1) as f32),
            kept: (1.0 - learning_rate * rule.weight_decay) as f32,
            root_correction: correction(rule.betas.1).sqrt().recip() as f32,
            epsilon: rule.epsilon as f32,
            step_size: (learning_rate / correction(rule.betas.0)) as f32,
        }
    }

    /// `slots` are the gradients, and the first and second moments.
    pub fn apply<S: Simd>(self, simd: S, weights: &mut [f32], slots: [&mut [f32]; 3]) {
        let weights = S::as_mut_simd_f32s(weights).0;
        let [gradients, firsts, seconds] = slots.map(|buffer| S::as_mut_simd_f32s(buffer).0);
        vectorized!(simd, {
            for (((weight, gradient), first), second) in
                weights.iter_mut().zip(gradients).zip(firsts).zip(seconds)
            {
                let w = Vector(simd, *weight);
                let g = w.mul_add(self.l2, Vector(simd, *gradient) * self.clip);
                let (m, v) = (Vector(simd, *first), Vector(simd, *second));
                let m = (g - m).mul_add(self.rates.0, m);
                let v = (g * g - v).mul_add(self.rates.1, v);

                let direction = m / v.sqrt().mul_add(self.root_correction, self.epsilon);
                *weight = direction.mul_add(-self.step_size, w * self.kept).1;
                *first = m.abs().less(NEGLIGIBLE).select(0.0, m).1;
                *second = v.less(NEGLIGIBLE).select(0.0, v).1;
            }
        })
    }
}

/// The factors of one step of RMSProp.
#[derive(Clone, Copy)]
pub struct RmsPropStep {
    clip: f32,
    l2: f32,
    /// `1 − decay`
    rate: f32,
    /// What is added to `v`, and what to its root.
    offsets: [f32; 2],
    step_size: f32,
}

impl RmsPropStep {
    /// Only TensorFlow's form has a `count` of steps.
    pub fn new(rule: RmsProp, learning_rate: f64, count: Option<f32>, norm: f32) -> Self {
        let offsets = match count {
            Some(count) => [rule.decay.powf(count.into()) + rule.epsilon, 0.0],
            None => [0.0, rule.epsilon],
        };
        Self {
            clip: clip(rule.max_norm, norm),
            l2: rule.l2 as f32,
            rate: (1.0 - rule.decay) as f32,
            offsets: offsets.map(|offset| offset as f32),
            step_size: learning_rate as f32,
        }
    }

    /// `slots` are the gradients and their mean squares.
    pub fn apply<S: Simd>(self, simd: S, weights: &mut [f32], slots: [&mut [f32]; 2]) {
        let weights = S::as_mut_simd_f32s(weights).0;
        let [gradients, squares] = slots.map(|buffer| S::as_mut_simd_f32s(buffer).0);
        vectorized!(simd, {
            for ((weight, gradient), square) in weights.iter_mut().zip(gradients).zip(squares) {
                let (w, v) = (Vector(simd, *weight), Vector(simd, *square));
                let g = w.mul_add(self.l2, Vector(simd, *gradient) * self.clip);
                let v = (g * g - v).mul_add(self.rate, v);

                let direction = g / ((v + self.offsets[0]).sqrt() + self.offsets[1]);
                *weight = direction.mul_add(-self.step_size, w).1;
                *square = v.less(NEGLIGIBLE).select(0.0, v).1;
            }
        })
    }
}
