//! Element-wise functions and operators.

use std::ops;

use crate::inference::list;
use crate::{Binary, Op, Shape, Tensor, Unary, tape};

macro_rules! unary_methods {
    ($($(#[$doc:meta])* $method:ident => $op:ident,)*) => {$(
        $(#[$doc])*
        #[track_caller]
        pub fn $method(self) -> Self {
            self.unary(Unary::$op)
        }
    )*};
}

macro_rules! binary_methods {
    ($($(#[$doc:meta])* $method:ident => $op:ident,)*) => {$(
        $(#[$doc])*
        #[track_caller]
        pub fn $method(self, other: impl Into<Self>) -> Self {
            self.binary(Binary::$op, other.into())
        }
    )*};
}

macro_rules! operators {
    ($($op:ident::$method:ident),*) => {$(
        impl<T: Into<Tensor>> ops::$op<T> for Tensor {
            type Output = Tensor;

            #[track_caller]
            fn $method(self, other: T) -> Tensor {
                self.binary(Binary::$op, other.into())
            }
        }

        impl ops::$op<Tensor> for f32 {
            type Output = Tensor;

            #[track_caller]
            fn $method(self, other: Tensor) -> Tensor {
                Tensor::from(self).binary(Binary::$op, other)
            }
        }
    )*};
}

operators!(Add::add, Sub::sub, Mul::mul, Div::div);

impl From<f32> for Tensor {
    #[track_caller]
    fn from(value: f32) -> Self {
        Self::constant(&[value]).reshape(&[])
    }
}

impl ops::Neg for Tensor {
    type Output = Self;

    #[track_caller]
    fn neg(self) -> Self {
        self.unary(Unary::Neg)
    }
}

impl Tensor {
    unary_methods! {
        /// `|x|`
        abs => Abs,
        /// `eˣ`
        exp => Exp,
        /// `ln x`
        log => Log,
        /// `√x`
        sqrt => Sqrt,
        /// `sin x`
        sin => Sin,
        /// `cos x`
        cos => Cos,
        /// The error function.
        erf => Erf,
        /// `tanh x`
        tanh => Tanh,
        /// `1 / (1 + e⁻ˣ)`
        sigmoid => Sigmoid,
        /// `ln(1 + eˣ)`
        softplus => Softplus,
        /// `max(x, 0)`
        relu => Relu,
        /// The nearest integer, ties to even. No gradient flows through it.
        round => Round,
    }

    binary_methods! {
        /// The smaller of the two. On a tie, `self` gets the gradient.
        min => Min,
        /// The larger of the two. On a tie, `self` gets the gradient.
        max => Max,
        /// 1 where `self < other`, else 0.
        less => Less,
        /// 1 where the two are equal, else 0.
        equal => Equal,
    }

    /// `x²`
    #[track_caller]
    pub fn square(self) -> Self {
        self * self
    }

    /// The nearest value from `low` to `high`.
    #[track_caller]
    pub fn clamp(self, low: impl Into<Self>, high: impl Into<Self>) -> Self {
        self.max(low).min(high)
    }

    /// `if_true` where `self` is non-zero, else `if_false`.
    #[track_caller]
    pub fn select(self, if_true: impl Into<Self>, if_false: impl Into<Self>) -> Self {
        Self::broadcast_and_apply(Op::Select, [self, if_true.into(), if_false.into()])
    }

    /// The same value, through which no gradient flows.
    #[track_caller]
    pub fn stop_gradient(self) -> Self {
        Self::apply(Op::StopGradient, &[self])
    }

    #[track_caller]
    fn unary(self, op: Unary) -> Self {
        Self::apply(Op::Unary(op), &[self])
    }

    #[track_caller]
    pub(crate) fn binary(self, op: Binary, other: Self) -> Self {
        Self::broadcast_and_apply(Op::Binary(op), [self, other])
    }

    #[track_caller]
    fn broadcast_and_apply<const N: usize>(op: Op, mut operands: [Self; N]) -> Self {
        let shapes = operands.map(Self::shape);
        let Some(shape) = shapes.into_iter().try_fold(shapes[0], Shape::broadcast) else {
            tape::fail(format!("cannot apply {op:?}: shapes {} do not broadcast", list(&shapes)));
            return Self::placeholder(shapes[0]);
        };

        for operand in &mut operands {
            *operand = operand.broadcast_to(shape);
        }
        Self::apply(op, &operands)
    }
}
