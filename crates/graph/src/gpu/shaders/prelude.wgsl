// What every shader may use. The other files here are bodies of functions of the index `i`.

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
