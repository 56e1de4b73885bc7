//! The natural gradient: the direction that gains most for a given change in KL.

use rollick_graph::{Blueprint, Executor, Group, Outputs, Tensor, Variable, gradients, tangents};

use crate::network::Distribution;

/// Conjugate gradients stop once the residual's square is this share of the gradient's.
const TOLERANCE: f64 = 1e-10;

/// `F v`, where `F` is the Hessian of the mean KL from the policy to itself with other weights.
///
/// `F = JᵀMJ`, so one forward-mode and one reverse-mode pass give it, with no second derivative.
pub fn fisher_product(policy: &Distribution<'_>, weights: &[Tensor], v: &[Tensor]) -> Vec<Tensor> {
    let parameters = policy.parameters();
    let directions: Vec<_> = weights.iter().copied().zip(v.iter().copied()).collect();
    let pull = policy.information() * tangents(&[parameters], &directions)[0];
    gradients((pull.stop_gradient() * parameters).sum().batch_mean(), weights)
}

/// How a step is found.
#[derive(Clone, Copy)]
pub struct NaturalGradient {
    pub max_kl: f64,
    pub damping: f64,
    pub iterations: usize,
}

impl NaturalGradient {
    /// The step along `(F + damping I)⁻¹ g` whose second-order KL is `max_kl`, if there is one.
    pub fn step(&self, g: &[f32], mut fisher: impl FnMut(&[f32]) -> Vec<f32>) -> Option<Vec<f32>> {
        let mut damped = |v: &[f32]| plus(&fisher(v), self.damping, v);
        let (mut x, mut residual, mut direction) = (vec![0.0; g.len()], g.to_vec(), g.to_vec());

        for _ in 0..self.iterations {
            let square = dot(&residual, &residual);
            if square <= TOLERANCE * dot(g, g) {
                break;
            }
            let product = damped(&direction);
            let length = square / dot(&direction, &product);
            x = plus(&x, length, &direction);
            residual = plus(&residual, -length, &product);
            direction = plus(&residual, dot(&residual, &residual) / square, &direction);
        }

        let scale = (2.0 * self.max_kl / dot(&x, &damped(&x))).sqrt();
        scale.is_finite().then(|| x.iter().map(|&x| (scale * f64::from(x)) as f32).collect())
    }
}

/// `a + scale × b`
pub fn plus(a: &[f32], scale: f64, b: &[f32]) -> Vec<f32> {
    a.iter().zip(b).map(|(&a, &b)| a + scale as f32 * b).collect()
}

fn dot(a: &[f32], b: &[f32]) -> f64 {
    a.iter().zip(b).map(|(&a, &b)| f64::from(a) * f64::from(b)).sum()
}

/// Variables that the host sees as one long vector.
pub struct Flat(Vec<Variable>);

impl Flat {
    pub fn of(blueprint: &Blueprint, group: Group) -> Self {
        Self(blueprint.members(group).map(|(_, variable)| variable).collect())
    }

    /// Scratch variables of the same shapes.
    pub fn scratch_like(&self, blueprint: &mut Blueprint) -> Self {
        Self(self.0.iter().map(|variable| blueprint.scratch(variable.shape().dims())).collect())
    }

    pub fn tensors(&self) -> Vec<Tensor> {
        self.0.iter().map(|variable| variable.read()).collect()
    }

    pub fn assign(&self, outputs: &mut Outputs<'_>, values: Vec<Tensor>) {
        self.0.iter().zip(values).for_each(|(&variable, value)| outputs.assign(variable, value));
    }

    pub fn read(&self, executor: &dyn Executor) -> Vec<f32> {
        self.0.iter().map(|&variable| executor.to_vec(variable)).collect::<Vec<_>>().concat()
    }

    pub fn write(&self, executor: &mut dyn Executor, mut values: &[f32]) {
        for &variable in &self.0 {
            let own = values.split_off(..variable.shape().size()).expect("a value for each weight");
            executor.write(variable, own);
        }
    }
}

#[cfg(test)]
mod tests;
