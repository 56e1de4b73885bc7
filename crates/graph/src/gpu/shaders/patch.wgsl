// The pixels under the kernel, at each of its positions.
let tap = spot_at(i, kernel, channels);
let position = spot_at(tap.row, positions, 1);
return $x(index_of(Spot(position.row, position.pixel * stride + tap.pixel, tap.channel), image, channels));
