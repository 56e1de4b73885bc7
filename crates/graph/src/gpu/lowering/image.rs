//! Operations on images. A convolution is a matrix product with its patches.

use super::context::{Lowering, Operand};
use crate::gpu::product::{Axis, Matrix};
use crate::gpu::work::{Cost, Id, constants};
use crate::{Shape, Window};

impl Lowering<'_> {
    pub(super) fn conv(&mut self, x: &[Operand], out: Shape, stride: usize) -> Id {
        let product = self.work.product(self.patches(x[0], x[1].1, out, stride), self.lines(x[1]));
        self.with_bias(product, x.get(2))
    }

    pub(super) fn conv_back(&mut self, g: Operand, weight: Operand, x: Shape, stride: usize) -> Id {
        let patches = self.work.product(self.lines(g), self.lines(weight).transposed());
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
        let [g, x] = [g, x].map(|each| self.without_padding(each));
        self.work.product(self.patches(x, weight, g.1, stride).transposed(), self.lines(g))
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

    /// The images as they lie, with a row for each position of the kernel.
    fn patches(&self, (array, x): Operand, weight: Shape, out: Shape, stride: usize) -> Matrix {
        let ([_, width, channels], [down, across, _]) = (x.image(), out.image());
        let ([kernel_height, kernel_width], line) = (kernel_of(weight), width * channels);
        let images = self.work.len(array) / x.size();
        Matrix {
            array,
            rows: Axis(vec![
                [images, x.size()],
                [down, stride * line],
                [across, stride * channels],
            ]),
            columns: Axis(vec![[kernel_height, line], [kernel_width * channels, 1]]),
        }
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
