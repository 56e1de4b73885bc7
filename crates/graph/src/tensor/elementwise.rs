//! Element-wise functions and operators.

use std::ops;

use crate::{Binary, Op, Tensor, Unary, trace};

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
        let (a, b) = (if_true.into(), if_false.into());
        let shape = self.shape.broadcast(a.shape).broadcast(b.shape);
        trace::push(Op::Select, &[self, a, b].map(|input| input.broadcast_to(shape)), shape)
    }

    #[track_caller]
    fn unary(self, op: Unary) -> Self {
        trace::push(Op::Unary(op), &[self], self.shape)
    }

    #[track_caller]
    pub(crate) fn binary(self, op: Binary, other: Self) -> Self {
        let shape = self.shape.broadcast(other.shape);
        trace::push(Op::Binary(op), &[self.broadcast_to(shape), other.broadcast_to(shape)], shape)
    }
}
