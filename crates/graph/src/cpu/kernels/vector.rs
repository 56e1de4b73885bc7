//! A SIMD vector with operators, so that kernels read as arithmetic.

use std::cell::Cell;
use std::ops::{Add, Div, Mul, Neg, Sub};

use pulp::Simd;

/// Cells, so that a kernel may write over its own input.
pub type Vectors<'a, S> = &'a [Cell<<S as Simd>::f32s>];

/// The same memory, float by float.
#[inline(always)]
#[allow(unsafe_code)]
pub fn floats<S: Simd>(vectors: Vectors<'_, S>) -> &[Cell<f32>] {
    // SAFETY: a vector is `F32_LANES` plain floats, and both views share mutably through cells.
    unsafe { std::slice::from_raw_parts(vectors.as_ptr().cast(), vectors.len() * S::F32_LANES) }
}

#[derive(Clone, Copy)]
pub struct Vector<S: Simd>(pub S, pub S::f32s);

/// A vector, or a float to repeat across one.
pub trait Operand<S: Simd>: Copy {
    fn lanes(self, simd: S) -> S::f32s;
}

impl<S: Simd> Operand<S> for Vector<S> {
    #[inline(always)]
    fn lanes(self, _: S) -> S::f32s {
        self.1
    }
}

impl<S: Simd> Operand<S> for f32 {
    #[inline(always)]
    fn lanes(self, simd: S) -> S::f32s {
        simd.splat_f32s(self)
    }
}

macro_rules! operators {
    ($($op:ident::$method:ident => $simd:ident),*) => {$(
        impl<S: Simd, T: Operand<S>> $op<T> for Vector<S> {
            type Output = Self;

            #[inline(always)]
            fn $method(self, other: T) -> Self {
                Self(self.0, self.0.$simd(self.1, other.lanes(self.0)))
            }
        }
    )*};
}

operators!(Add::add => add_f32s, Sub::sub => sub_f32s, Mul::mul => mul_f32s, Div::div => div_f32s);

impl<S: Simd> Neg for Vector<S> {
    type Output = Self;

    #[inline(always)]
    fn neg(self) -> Self {
        Self(self.0, self.0.neg_f32s(self.1))
    }
}

/// The outcome of a comparison in each lane.
#[derive(Clone, Copy)]
pub struct Mask<S: Simd>(S, S::m32s);

impl<S: Simd> Mask<S> {
    #[inline(always)]
    pub fn select(self, if_true: impl Operand<S>, if_false: impl Operand<S>) -> Vector<S> {
        Vector(self.0, self.0.select_f32s(self.1, if_true.lanes(self.0), if_false.lanes(self.0)))
    }
}

impl<S: Simd> Vector<S> {
    #[inline(always)]
    pub fn splat(simd: S, value: f32) -> Self {
        Self(simd, simd.splat_f32s(value))
    }

    #[inline(always)]
    pub fn load(simd: S, cell: &Cell<S::f32s>) -> Self {
        Self(simd, cell.get())
    }

    #[inline(always)]
    pub fn lanes_mut(&mut self) -> &mut [f32] {
        bytemuck::cast_slice_mut(std::slice::from_mut(&mut self.1))
    }

    /// `self * factor + term`, fused where the processor can.
    #[inline(always)]
    pub fn mul_add(self, factor: impl Operand<S>, term: impl Operand<S>) -> Self {
        Self(self.0, self.0.mul_add_e_f32s(self.1, factor.lanes(self.0), term.lanes(self.0)))
    }

    #[inline(always)]
    pub fn abs(self) -> Self {
        Self(self.0, self.0.abs_f32s(self.1))
    }

    #[inline(always)]
    pub fn sqrt(self) -> Self {
        Self(self.0, self.0.sqrt_f32s(self.1))
    }

    #[inline(always)]
    pub fn less(self, other: impl Operand<S>) -> Mask<S> {
        Mask(self.0, self.0.less_than_f32s(self.1, other.lanes(self.0)))
    }

    #[inline(always)]
    pub fn greater(self, other: impl Operand<S>) -> Mask<S> {
        Mask(self.0, self.0.greater_than_f32s(self.1, other.lanes(self.0)))
    }

    #[inline(always)]
    pub fn equal(self, other: impl Operand<S>) -> Mask<S> {
        Mask(self.0, self.0.equal_f32s(self.1, other.lanes(self.0)))
    }

    /// The smaller of the two. A NaN in `self` stays, so that divergence shows.
    #[inline(always)]
    pub fn at_most(self, limit: impl Operand<S>) -> Self {
        if has_ordered_min::<S>() {
            Self(self.0, self.0.min_f32s(limit.lanes(self.0), self.1))
        } else {
            self.greater(limit).select(limit, self)
        }
    }

    /// The larger of the two. A NaN in `self` stays.
    #[inline(always)]
    pub fn at_least(self, limit: impl Operand<S>) -> Self {
        if has_ordered_min::<S>() {
            Self(self.0, self.0.max_f32s(limit.lanes(self.0), self.1))
        } else {
            self.less(limit).select(limit, self)
        }
    }

    /// The sum of the lanes.
    #[inline(always)]
    pub fn sum(self) -> f32 {
        self.0.reduce_sum_f32s(self.1)
    }

    #[inline(always)]
    pub fn to_bits(self) -> S::u32s {
        self.0.transmute_u32s_f32s(self.1)
    }

    #[inline(always)]
    pub fn from_bits(simd: S, bits: S::u32s) -> Self {
        Self(simd, simd.transmute_f32s_u32s(bits))
    }
}

/// x86's own minimum and maximum return their second operand on a tie or a NaN.
#[inline(always)]
fn has_ordered_min<S: Simd>() -> bool {
    #[cfg(target_arch = "x86_64")]
    {
        use std::any::TypeId;
        TypeId::of::<S>() == TypeId::of::<pulp::x86::V3>()
            || TypeId::of::<S>() == TypeId::of::<pulp::x86::V4>()
    }
    #[cfg(not(target_arch = "x86_64"))]
    false
}
