//! Element-wise operations. The output may be one of the inputs.

use pulp::Simd;

use super::vector::Vector;
use super::{Vectors, math};
use crate::{Binary, Unary};

pub fn unary<S: Simd>(simd: S, op: Unary, x: Vectors<S>, out: Vectors<S>) {
    macro_rules! map {
        (|$x:ident| $result:expr) => {
            vectorized!(simd, {
                for (out, x) in out.iter().zip(x) {
                    let $x = Vector(simd, x.get());
                    out.set($result.1);
                }
            })
        };
    }

    match op {
        Unary::Neg => map!(|x| -x),
        Unary::Abs => map!(|x| x.abs()),
        Unary::Exp => map!(|x| math::exp(x)),
        Unary::Log => map!(|x| math::log(x)),
        Unary::Sqrt => map!(|x| x.sqrt()),
        Unary::Sin => map!(|x| math::sin(x)),
        Unary::Cos => map!(|x| math::cos(x)),
        Unary::Erf => map!(|x| math::erf(x)),
        Unary::Tanh => map!(|x| math::tanh(x)),
        Unary::Sigmoid => map!(|x| math::sigmoid(x)),
        Unary::Softplus => map!(|x| math::softplus(x)),
        Unary::Relu => map!(|x| x.at_least(0.0)),
        Unary::Round => map!(|x| math::round(x)),
    }
}

pub fn binary<S: Simd>(simd: S, op: Binary, a: Vectors<S>, b: Vectors<S>, out: Vectors<S>) {
    macro_rules! map {
        (|$a:ident, $b:ident| $result:expr) => {
            vectorized!(simd, {
                for ((out, a), b) in out.iter().zip(a).zip(b) {
                    let ($a, $b) = (Vector(simd, a.get()), Vector(simd, b.get()));
                    out.set($result.1);
                }
            })
        };
    }

    match op {
        Binary::Add => map!(|a, b| a + b),
        Binary::Sub => map!(|a, b| a - b),
        Binary::Mul => map!(|a, b| a * b),
        Binary::Div => map!(|a, b| a / b),
        Binary::Min => map!(|a, b| a.at_most(b)),
        Binary::Max => map!(|a, b| a.at_least(b)),
        Binary::Less => map!(|a, b| a.less(b).select(1.0, 0.0)),
        Binary::Equal => map!(|a, b| a.equal(b).select(1.0, 0.0)),
        Binary::TanhBack => map!(|g, y| math::tanh_back(g, y)),
        Binary::ReluBack => map!(|g, y| math::relu_back(g, y)),
    }
}

pub fn select<S: Simd>(
    simd: S,
    condition: Vectors<S>,
    if_true: Vectors<S>,
    if_false: Vectors<S>,
    out: Vectors<S>,
) {
    vectorized!(simd, {
        for (((out, condition), a), b) in out.iter().zip(condition).zip(if_true).zip(if_false) {
            let is_false = Vector(simd, condition.get()).equal(0.0);
            out.set(is_false.select(Vector(simd, b.get()), Vector(simd, a.get())).1);
        }
    })
}
