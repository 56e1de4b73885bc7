// The sum of the gradients of the windows whose maximum is this pixel.
let own = coordinates_of(i, image, channels);
let padded = own.pixel + padding;
var total = 0.0;
for (var y = padded.y % stride; y < kernel.y && y <= padded.y; y += stride) {
    for (var x = padded.x % stride; x < kernel.x && x <= padded.x; x += stride) {
        let position = (padded - vec2u(x, y)) / stride;
        if all(position < positions) {
            let window = index_of(Coordinates(own.row, position, own.channel), positions, channels);
            if $argmaxes(window) == f32(y * kernel.x + x) { total += $g(window); }
        }
    }
}
return total;
