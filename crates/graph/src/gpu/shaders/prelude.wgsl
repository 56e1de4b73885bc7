// What every shader may use. But for a product's two, the other files here are bodies of functions
// of the index `i`.

const NO_ROW = 0xffffffffu;

// By its bits, because a compiler may assume that every float is finite.
fn is_finite(x: f32) -> bool {
    return (bitcast<u32>(x) & 0x7f800000) != 0x7f800000;
}

fn sigmoid(x: f32) -> f32 {
    return 1.0 / (1.0 + exp(-x));
}

// Drivers build tanh from exp, which overflows far from zero and cancels near it.
fn stable_tanh(x: f32) -> f32 {
    if abs(x) > 10.0 { return sign(x); }
    if abs(x) < 0.1 { return x * (1.0 - x * x * (1.0 / 3.0 - x * x * (2.0 / 15.0))); }
    return tanh(x);
}

fn softplus(x: f32) -> f32 {
    let e = exp(-abs(x));
    return max(x, 0.0) + select(log(1.0 + e), e * (1.0 - e * (0.5 - e / 3.0)), e < 0.01);
}

// WGSL promises the accuracy of sin and cos only from -pi to pi.
fn within_a_turn(x: f32) -> f32 {
    let turns = round(x * 0.15915494);
    return fma(turns, -0.0019353072, fma(turns, -6.28125, x));
}

// Abramowitz and Stegun's 7.1.26, and near zero Taylor's series.
fn erf(x: f32) -> f32 {
    let s = x * x;
    if s < 0.0625 { return 1.1283792 * x * (1.0 - s * (1.0 / 3.0 - s * (0.1 - s / 42.0))); }
    let t = 1.0 / (1.0 + 0.3275911 * abs(x));
    let fit = 0.2548296 + t * (-0.28449672 + t * (1.4214138 + t * (-1.4531521 + t * 1.0614054)));
    return sign(x) * (1.0 - t * fit * exp(-s));
}

// 1 - exp(x), for x <= 0.
fn one_minus_exp(x: f32) -> f32 {
    let series = -x * (1.0 + x / 2.0 * (1.0 + x / 3.0 * (1.0 + x / 4.0 * (1.0 + x / 5.0))));
    return select(1.0 - exp(x), series, x > -0.1);
}

// An element of a batch of images. Pixels and sizes are (x, y).
struct Coordinates { row: u32, pixel: vec2u, channel: u32 }

fn coordinates_of(i: u32, size: vec2u, channels: u32) -> Coordinates {
    let pixel = i / channels;
    return Coordinates(pixel / (size.x * size.y), vec2u(pixel % size.x, pixel / size.x % size.y), i % channels);
}

fn index_of(at: Coordinates, size: vec2u, channels: u32) -> u32 {
    return ((at.row * size.y + at.pixel.y) * size.x + at.pixel.x) * channels + at.channel;
}
