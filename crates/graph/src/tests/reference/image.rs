//! Operations on images, as loops over coordinates.

use super::Operand;
use crate::{Op, Shape, Window};

/// The value of an image operation, or nothing if `op` is of another kind.
pub fn evaluate(op: &Op, x: &[Operand], shape: Shape, rows: usize) -> Option<Vec<f64>> {
    let mut out = vec![0.0; shape.size() * if shape.is_batched() { rows } else { 1 }];
    match *op {
        Op::Conv(stride) => {
            if let Some((bias, _)) = x.get(2) {
                out = bias.repeat(out.len() / bias.len());
            }
            let shapes = [x[0].1, x[1].1, shape];
            taps(shapes, stride, rows, |i, w, o| out[o] += x[0].0[i] * x[1].0[w]);
        }
        Op::ConvBack(stride) => {
            let shapes = [shape, x[1].1, x[0].1];
            taps(shapes, stride, rows, |i, w, o| out[i] += x[0].0[o] * x[1].0[w]);
        }
        Op::SumPatches(stride) => {
            let shapes = [x[1].1, shape, x[0].1];
            taps(shapes, stride, rows, |i, w, o| out[w] += x[0].0[o] * x[1].0[i]);
        }
        Op::Pad(border) => {
            for (inner, [n, y, z, c]) in coordinates(x[0].1, rows).enumerate() {
                out[index(shape, [n, y + border, z + border, c])] = x[0].0[inner];
            }
        }
        Op::Crop(border) => {
            for (inner, [n, y, z, c]) in coordinates(shape, rows).enumerate() {
                out[inner] = x[0].0[index(x[0].1, [n, y + border, z + border, c])];
            }
        }
        Op::Pool(window) => {
            for (pooled, at) in coordinates(shape, rows).enumerate() {
                out[pooled] = x[0].0[winner(x[1], window, at)];
            }
        }
        Op::PoolBack(window) => {
            for (pooled, at) in coordinates(x[0].1, rows).enumerate() {
                out[winner(x[1], window, at)] += x[0].0[pooled];
            }
        }
        _ => return None,
    }
    Some(out)
}

/// Visits the input, weight and output index of each multiplication in a convolution.
fn taps(
    [input, weight, output]: [Shape; 3],
    stride: usize,
    rows: usize,
    mut visit: impl FnMut(usize, usize, usize),
) {
    let kernel = Shape::new(true, &weight.dims()[..3]);
    let kernel: Vec<_> = coordinates(kernel, 1).collect();
    for (at, [n, y, z, o]) in coordinates(output, rows).enumerate() {
        for (tap, &[_, dy, dz, c]) in kernel.iter().enumerate() {
            let source = index(input, [n, y * stride + dy, z * stride + dz, c]);
            visit(source, tap * weight.width() + o, at);
        }
    }
}

fn winner((keys, shape): Operand, window: Window, [n, y, z, c]: [usize; 4]) -> usize {
    let along = |position: usize, len: usize| {
        let padded = position * window.stride..position * window.stride + window.kernel;
        padded.filter_map(move |at| at.checked_sub(window.padding).filter(|&at| at < len))
    };
    along(y, shape.dims()[0])
        .flat_map(|y| along(z, shape.dims()[1]).map(move |z| index(shape, [n, y, z, c])))
        .reduce(|best, next| if keys[next] > keys[best] { next } else { best })
        .unwrap()
}

fn coordinates(shape: Shape, rows: usize) -> impl Iterator<Item = [usize; 4]> {
    let [h, w, c] = shape.image();
    (0..rows * shape.size()).map(move |i| [i / (h * w * c), i / (w * c) % h, i / c % w, i % c])
}

fn index(shape: Shape, [n, y, z, c]: [usize; 4]) -> usize {
    let dims = shape.dims();
    ((n * dims[0] + y) * dims[1] + z) * dims[2] + c
}
