//! The choice of instruction set, made at run time.

use pulp::{Simd, WithSimd};

use super::kernels::bfloat16;

/// An instruction set that this processor supports.
#[derive(Clone, Copy, Debug)]
pub struct SimdLevel {
    level: Level,
    is_bfloat16: bool,
}

#[derive(Clone, Copy, Debug)]
enum Level {
    Scalar,
    #[cfg(target_arch = "x86_64")]
    Avx2(pulp::x86::V3),
    #[cfg(target_arch = "x86_64")]
    Avx512(pulp::x86::V4),
    #[cfg(target_arch = "aarch64")]
    Neon(pulp::aarch64::Neon),
    /// Stand-ins with the widths of NEON and AVX-512, to test their tilings where they are absent.
    #[cfg(test)]
    Emulated4,
    #[cfg(all(test, target_arch = "x86_64"))]
    Emulated16,
}

impl SimdLevel {
    /// Every supported level, the widest last.
    pub fn available() -> Vec<Self> {
        let levels = [
            #[cfg(test)]
            Some(Level::Emulated4),
            #[cfg(all(test, target_arch = "x86_64"))]
            is_x86_feature_detected!("avx").then_some(Level::Emulated16),
            Some(Level::Scalar),
            #[cfg(target_arch = "x86_64")]
            pulp::x86::V3::try_new().map(Level::Avx2),
            #[cfg(target_arch = "x86_64")]
            pulp::x86::V4::try_new().map(Level::Avx512),
            #[cfg(target_arch = "aarch64")]
            pulp::aarch64::Neon::try_new().map(Level::Neon),
        ];
        levels.into_iter().flatten().map(|level| Self { level, is_bfloat16: false }).collect()
    }

    /// The widest supported level.
    pub fn best() -> Self {
        Self::available().pop().expect("the scalar level is always available")
    }

    /// The widest level, with wide layers multiplied in bfloat16, if the processor can do that.
    pub fn bfloat16() -> Option<Self> {
        let best = Self::best();
        (best.lanes() == 16 && bfloat16::is_supported())
            .then_some(Self { is_bfloat16: true, ..best })
    }

    /// Whether it is [`SimdLevel::bfloat16`].
    pub fn is_bfloat16(self) -> bool {
        self.is_bfloat16
    }

    /// The usual name of the instruction set.
    pub fn name(self) -> &'static str {
        match self.level {
            Level::Scalar => "scalar",
            #[cfg(target_arch = "x86_64")]
            Level::Avx2(_) => "AVX2",
            #[cfg(target_arch = "x86_64")]
            Level::Avx512(_) => "AVX-512",
            #[cfg(target_arch = "aarch64")]
            Level::Neon(_) => "NEON",
            #[cfg(test)]
            Level::Emulated4 => "emulated 4-lane",
            #[cfg(all(test, target_arch = "x86_64"))]
            Level::Emulated16 => "emulated 16-lane",
        }
    }

    /// The floats in a vector.
    pub(super) fn lanes(self) -> usize {
        struct Lanes;

        impl WithSimd for Lanes {
            type Output = usize;

            fn with_simd<S: Simd>(self, _: S) -> usize {
                S::F32_LANES
            }
        }

        self.dispatch(Lanes)
    }

    /// Hands `op` the level's token. Each kernel then enables the instructions for itself, which
    /// keeps it a separate, small function for the compiler to allocate registers in.
    pub(super) fn dispatch<Op: WithSimd>(self, op: Op) -> Op::Output {
        fn call<Op: WithSimd>(op: Op, simd: impl Simd) -> Op::Output {
            op.with_simd(simd)
        }

        match self.level {
            Level::Scalar => call(op, pulp::Scalar),
            #[cfg(target_arch = "x86_64")]
            Level::Avx2(simd) => call(op, simd),
            #[cfg(target_arch = "x86_64")]
            Level::Avx512(simd) => call(op, simd),
            #[cfg(target_arch = "aarch64")]
            Level::Neon(simd) => call(op, simd),
            #[cfg(test)]
            Level::Emulated4 => call(op, pulp::Scalar128b),
            #[cfg(all(test, target_arch = "x86_64"))]
            Level::Emulated16 => call(op, pulp::Scalar512b),
        }
    }
}
