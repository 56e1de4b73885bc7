let own = coordinates_of(i, positions, channels);
let tap = u32($argmaxes(i));
let pixel = own.pixel * stride + vec2u(tap % kernel.x, tap / kernel.x) - padding;
return $values(index_of(Coordinates(own.row, pixel, own.channel), image, channels));
