// The place in a window of its first largest key, or of a NaN.
let own = coordinates_of(i, positions, channels);
var argmax = -1.0;
var largest = 0.0;
for (var tap = 0u; tap < kernel.x * kernel.y; tap++) {
    let pixel = own.pixel * stride + vec2u(tap % kernel.x, tap / kernel.x) - padding;
    if all(pixel < image) {
        let key = $keys(index_of(Coordinates(own.row, pixel, own.channel), image, channels));
        let is_nan = (bitcast<u32>(key) & 0x7fffffff) > 0x7f800000;
        if argmax < 0.0 || key > largest || is_nan {
            argmax = f32(tap);
            largest = key;
        }
    }
}
return argmax;
