// The sum of a pixel's places in the patches.
let own = coordinates_of(i, image, channels);
var total = 0.0;
for (var y = own.pixel.y % stride; y < kernel.y && y <= own.pixel.y; y += stride) {
    for (var x = own.pixel.x % stride; x < kernel.x && x <= own.pixel.x; x += stride) {
        let position = (own.pixel - vec2u(x, y)) / stride;
        if all(position < positions) {
            let line = index_of(Coordinates(own.row, position, 0), positions, 1);
            total += $patches(index_of(Coordinates(line, vec2u(x, y), own.channel), kernel, channels));
        }
    }
}
return total;
