//! Operations on images.
//!
//! A convolution is a matrix product with its patches. CubeCL's own gradients of a convolution need
//! tensor cores, which WGSL cannot reach.

use super::context::{Lowering, Operand};
use crate::gpu::work::{Cost, Id, constants};
use crate::{Shape, Window};

impl Lowering<'_> {
    pub(super) fn conv(&mut self, x: &[Operand], out: Shape, stride: usize) -> Id {
        let (patches, len) = self.patches(x[0], x[1].1, out, stride);
        let product = self.times(patches, len, x[1].0, false);
        self.with_bias(product, x.get(2))
    }

    pub(super) fn conv_back(&mut self, g: Operand, weight: Operand, x: Shape, stride: usize) -> Id {
        let patches = self.times(g.0, g.1.width(), weight.0, true);
        let body = geometry(x, g.1, kernel_of(weight.1), stride, 0)
            + include_str!("../shaders/unpatch.wgsl");
        self.work.formula(self.len_of(x), Cost::Loop, &[("patches", patches)], body)
    }

    pub(super) fn sum_patches(
        &mut self,
        g: Operand,
        x: Operand,
        weight: Shape,
        stride: usize,
    ) -> Id {
        let (patches, len) = self.patches(x, weight, g.1, stride);
        self.sum_outer([patches, g.0], [len, weight.width()])
    }

    /// Pixel `p` of the result is pixel `p + inward − outward` of `x`, or zero.
    pub(super) fn shift(&mut self, x: Operand, out: Shape, [inward, outward]: [usize; 2]) -> Id {
        let body = geometry(x.1, out, [1, 1], 1, outward)
            + &constants([("inward", inward)])
            + include_str!("../shaders/shift.wgsl");
        self.work.formula(self.len_of(out), Cost::Move, &[("x", x.0)], body)
    }

    pub(super) fn pool(&mut self, values: Operand, keys: Id, out: Shape, window: Window) -> Id {
        let argmaxes = self.argmaxes((keys, values.1), out, window);
        let body = window_geometry(values.1, out, window) + include_str!("../shaders/pool.wgsl");
        let operands = [("values", values.0), ("argmaxes", argmaxes)];
        self.work.formula(self.len_of(out), Cost::Arithmetic, &operands, body)
    }

    pub(super) fn pool_back(&mut self, g: Operand, keys: Operand, window: Window) -> Id {
        let argmaxes = self.argmaxes(keys, g.1, window);
        let body = window_geometry(keys.1, g.1, window) + include_str!("../shaders/unpool.wgsl");
        self.work.formula(
            self.len_of(keys.1),
            Cost::Loop,
            &[("g", g.0), ("argmaxes", argmaxes)],
            body,
        )
    }

    /// A line for each position of the kernel, and the length of a line.
    fn patches(&mut self, x: Operand, weight: Shape, out: Shape, stride: usize) -> (Id, usize) {
        let len = weight.size() / weight.width();
        let body = geometry(x.1, out, kernel_of(weight), stride, 0)
            + include_str!("../shaders/patch.wgsl");
        let positions = self.len_of(out) / out.width();
        (self.work.formula(positions * len, Cost::Repeat, &[("x", x.0)], body), len)
    }

    /// Which pixel of each window has the first largest key.
    fn argmaxes(&mut self, (keys, shape): Operand, out: Shape, window: Window) -> Id {
        let body = window_geometry(shape, out, window) + include_str!("../shaders/argmax.wgsl");
        self.work.formula(self.len_of(out), Cost::Loop, &[("keys", keys)], body)
    }
}

fn kernel_of(weight: Shape) -> [usize; 2] {
    [weight.dims()[0], weight.dims()[1]]
}

fn window_geometry(x: Shape, out: Shape, Window { kernel, stride, padding }: Window) -> String {
    geometry(x, out, [kernel; 2], stride, padding)
}

/// WGSL that describes a window sliding over `x`, whose positions are the pixels of `out`.
fn geometry(x: Shape, out: Shape, kernel: [usize; 2], stride: usize, padding: usize) -> String {
    let ([height, width, channels], [down, across, _]) = (x.image(), out.image());
    let pairs = [("image", [height, width]), ("positions", [down, across]), ("kernel", kernel)];
    let pairs = pairs.map(|(name, [y, x])| format!("const {name} = vec2u({x}, {y});\n"));
    pairs.concat() + &constants([("channels", channels), ("stride", stride), ("padding", padding)])
}
