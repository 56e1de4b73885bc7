//! The three products of a convolution, one row of output pixels at a time.
//!
//! Channels come last, so the pixels under one row of the kernel are adjacent in memory. Each such
//! strip is a line for the product kernel, and no patch is ever copied.

use pulp::Simd;

use super::few_rows::FewRows;
use super::linear::{self, Matrix};
use super::outer::Transposed;
use super::product::{Initial, Product, Strided};
use super::vector::floats;
use super::{Epilogue, Lines, Multiplier, Vectors, rows};
use crate::Shape;

#[derive(Clone, Copy)]
pub struct Conv {
    /// The elements in an input image, and in one row of it.
    input_size: usize,
    input_row: usize,
    kernel_height: usize,
    /// The elements under one row of the kernel, and how far they move for each output pixel.
    strip_width: usize,
    strip_stride: usize,
    stride: usize,
    output_height: usize,
    output_width: usize,
    outputs: usize,
}

impl Conv {
    pub fn new(input: Shape, weight: Shape, output: Shape, stride: usize) -> Self {
        let [_, width, channels] = input.image();
        let [output_height, output_width, outputs] = output.image();
        Self {
            input_size: input.size(),
            input_row: width * channels,
            kernel_height: weight.dims()[0],
            strip_width: weight.dims()[1] * channels,
            strip_stride: stride * channels,
            stride,
            output_height,
            output_width,
            outputs,
        }
    }

    /// The same convolution of an input whose channels are paired.
    pub fn of_paired_inputs(self) -> Self {
        let sizes = [self.input_size, self.input_row, self.strip_width, self.strip_stride];
        let [input_size, input_row, strip_width, strip_stride] = sizes.map(|size| size / 2);
        Self { input_size, input_row, strip_width, strip_stride, ..self }
    }

    /// The same for the gradient of its output.
    pub fn of_paired_outputs(self) -> Self {
        Self { outputs: self.outputs / 2, ..self }
    }

    pub fn forward<S: Simd>(
        self,
        multiplier: impl Multiplier<S>,
        x: Vectors<S>,
        weight: &[f32],
        bias: Option<&[f32]>,
        epilogue: Epilogue<Lines<S>>,
        y: Vectors<S>,
    ) {
        for (x, y) in self.output_rows::<S>(x, y) {
            multiply!(multiplier, {
                let lanes = S::F32_LANES;
                Product {
                    rows: self.outputs,
                    columns: self.output_width,
                    runs: self.kernel_height,
                    steps: self.strip_width,
                    scalars: Strided(weight, [1, self.weights_in_row(), self.outputs]),
                    vectors: Strided(x, [self.strip_stride, self.input_row]),
                    results: Strided(floats::<S>(y.vectors), [lanes, self.outputs * lanes]),
                    initial: bias.map_or(Initial::Zero, Initial::Bias),
                    epilogue,
                }
            });
        }
    }

    pub fn forward_on_few_rows<S: Simd>(self, layer: FewRows<S>, x: Vectors<S>, y: Vectors<S>) {
        for (x, y) in self.output_rows::<S>(x, y) {
            for pixel in 0..y.count {
                let (count, width, stride) = (self.kernel_height, self.strip_width, self.input_row);
                let patch =
                    Lines { vectors: &x[pixel * self.strip_stride..], count, width, stride };
                layer.forward(patch, y.line(pixel));
            }
        }
    }

    /// The input's gradient.
    pub fn back<S: Simd>(
        self,
        multiplier: impl Multiplier<S>,
        g: Vectors<S>,
        weight: &[f32],
        dx: Vectors<S>,
    ) {
        rows::clear(multiplier.simd(), dx);
        for (dx, g) in self.output_rows::<S>(dx, g) {
            for (kernel_row, values) in weight.chunks(self.weights_in_row()).enumerate() {
                let (weight, dx) =
                    (Matrix { values, width: self.outputs }, self.strips(dx, kernel_row));
                linear::times_transpose(
                    multiplier,
                    g,
                    weight,
                    Initial::Results,
                    Epilogue::Nothing,
                    dx,
                );
            }
        }
    }

    /// Adds the weight's gradient to `total`. `workspace` is as long as a row of output pixels.
    pub fn sum_patches<S: Simd>(
        self,
        multiplier: impl Multiplier<S>,
        g: Vectors<S>,
        x: Vectors<S>,
        workspace: Vectors<S>,
        total: &mut [f32],
    ) {
        let uses = self.kernel_height * self.strip_width;
        for (x, g) in self.output_rows::<S>(x, g) {
            let g = Transposed::new(multiplier.simd(), g, workspace, uses);
            for (kernel_row, total) in total.chunks_mut(self.weights_in_row()).enumerate() {
                g.add_outer(multiplier, self.strips(x, kernel_row), total);
            }
        }
    }

    /// For each row of each tile's output: the input from the first row it reads, and its pixels.
    fn output_rows<'a, S: Simd>(
        self,
        input: Vectors<'a, S>,
        output: Vectors<'a, S>,
    ) -> impl Iterator<Item = (Vectors<'a, S>, Lines<'a, S>)> {
        let tops = input.chunks(self.input_size).flat_map(move |image| {
            (0..self.output_height).map(move |row| &image[row * self.stride * self.input_row..])
        });
        let rows = output.chunks(self.output_width * self.outputs);
        tops.zip(rows.map(move |row| Lines::new(row, self.outputs)))
    }

    /// What one row of the kernel covers, for each pixel in a row of the output.
    fn strips<S: Simd>(self, top: Vectors<S>, kernel_row: usize) -> Lines<S> {
        Lines {
            vectors: &top[kernel_row * self.input_row..],
            count: self.output_width,
            width: self.strip_width,
            stride: self.strip_stride,
        }
    }

    fn weights_in_row(self) -> usize {
        self.strip_width * self.outputs
    }
}
