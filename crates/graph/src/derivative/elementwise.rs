//! Element-wise rules. Their Jacobians are diagonal, so one rule serves both modes.

use std::f32::consts::FRAC_2_SQRT_PI;

use super::terms::SECOND_ORDER;
use crate::{Binary, Op, Tensor, Unary};

/// `g` times the slope of `result` along operand number `which`, unless that is always zero.
pub fn chain(
    op: &Op,
    operands: &[Tensor],
    result: Tensor,
    which: usize,
    g: Tensor,
) -> Option<Tensor> {
    match (op, which) {
        (&Op::Unary(op), _) => unary(op, operands[0], result, g),
        (&Op::Binary(op), _) => binary(op, (operands[0], operands[1]), result, which, g),
        (Op::Select, 0) => None,
        (Op::Select, 1) => Some(operands[0].select(g, 0.0)),
        (Op::Select, _) => Some(operands[0].select(0.0, g)),
        _ => unreachable!("{op:?} is not element-wise"),
    }
}

fn unary(op: Unary, x: Tensor, y: Tensor, g: Tensor) -> Option<Tensor> {
    Some(match op {
        Unary::Neg => -g,
        Unary::Abs => g * ((-x).less(0.0) - x.less(0.0)),
        Unary::Exp => g * y,
        Unary::Log => g / x,
        Unary::Sqrt => g / (y + y),
        Unary::Sin => g * x.cos(),
        Unary::Cos => -g * x.sin(),
        Unary::Erf => g * FRAC_2_SQRT_PI * (-x.square()).exp(),
        Unary::Tanh => g.binary(Binary::TanhBack, y),
        Unary::Sigmoid => g * y * (1.0 - y),
        Unary::Softplus => g * x.sigmoid(),
        Unary::Relu => g.binary(Binary::ReluBack, y),
        Unary::Round => return None,
    })
}

fn binary(
    op: Binary,
    (a, b): (Tensor, Tensor),
    y: Tensor,
    which: usize,
    g: Tensor,
) -> Option<Tensor> {
    Some(match (op, which) {
        (Binary::Add, _) | (Binary::Sub, 0) => g,
        (Binary::Sub, _) => -g,
        (Binary::Mul, 0) => g * b,
        (Binary::Mul, _) => g * a,
        (Binary::Div, 0) => g / b,
        (Binary::Div, _) => -(g / b) * y,
        (Binary::Min | Binary::Max, 0) => y.equal(a).select(g, 0.0),
        (Binary::Min | Binary::Max, _) => y.equal(a).select(0.0, g),
        (Binary::Less | Binary::Equal, _) => return None,
        (Binary::TanhBack | Binary::ReluBack, _) => panic!("{SECOND_ORDER}"),
    })
}
