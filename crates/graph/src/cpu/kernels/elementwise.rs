//! Element-wise operations. The output may be one of the inputs.

use pulp::Simd;

use super::vector::Vector;
use super::{Vectors, math};
use crate::{Binary, Unary};

#[derive(Clone, Copy)]
pub enum Operand<'a, S: Simd> {
    Vectors(Vectors<'a, S>),
    /// The same for every element.
    Scalar(f32),
    /// A number for each element, which is the same for every row.
    Repeated(&'a [f32]),
}

/// Sets each vector of `$out` to `$result`, in which each [`Operand`]'s name is its vector there.
/// Every combination of their kinds gets a loop of its own.
macro_rules! fill {
    ($simd:ident, $out:ident, [$($operand:ident),*], $result:expr) => {
        fill!($simd, $out, [$($operand),*], $result, [], [], [])
    };
    ($simd:ident, $out:ident, [$next:ident $(, $rest:ident)*], $result:expr,
     [$($v:ident)*], [$($s:ident)*], [$($r:ident)*]) => {
        match $next {
            Operand::Vectors($next) => {
                fill!($simd, $out, [$($rest),*], $result, [$($v)* $next], [$($s)*], [$($r)*])
            }
            Operand::Scalar($next) => {
                fill!($simd, $out, [$($rest),*], $result, [$($v)*], [$($s)* $next], [$($r)*])
            }
            Operand::Repeated($next) => {
                fill!($simd, $out, [$($rest),*], $result, [$($v)*], [$($s)*], [$($r)* $next])
            }
        }
    };
    ($simd:ident, $out:ident, [], $result:expr,
     [$($vectors:ident)*], [$($scalars:ident)*], [$($repeated:ident)*]) => {
        vectorized!($simd, {
            $(let $scalars = Vector::splat($simd, $scalars);)*
            $(let $vectors = &$vectors[..$out.len()];)*
            $(let $repeated = &$repeated[..$out.len()];)*
            for index in 0..$out.len() {
                $(let $vectors = Vector::load($simd, &$vectors[index]);)*
                $(let $repeated = Vector::splat($simd, $repeated[index]);)*
                $out[index].set($result.1);
            }
        })
    };
}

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

pub fn binary<S: Simd>(simd: S, op: Binary, [a, b]: [Operand<S>; 2], out: Vectors<S>) {
    macro_rules! map {
        (|$a:ident, $b:ident| $result:expr) => {{
            let ($a, $b) = (a, b);
            fill!(simd, out, [$a, $b], $result)
        }};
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

pub fn select<S: Simd>(simd: S, [condition, if_true, if_false]: [Operand<S>; 3], out: Vectors<S>) {
    fill!(simd, out, [condition, if_true, if_false], condition.equal(0.0).select(if_false, if_true))
}
