// The pixels under the kernel, at each of its positions.
let tap = coordinates_of(i, kernel, channels);
let position = coordinates_of(tap.row, positions, 1);
return $x(index_of(Coordinates(position.row, position.pixel * stride + tap.pixel, tap.channel), image, channels));
