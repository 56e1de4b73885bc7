// A pixel before the edge wraps round, and so lies beyond the other.
let own = coordinates_of(i, positions, channels);
let pixel = own.pixel + inward - padding;
if any(pixel >= image) { return 0.0; }
return $x(index_of(Coordinates(own.row, pixel, own.channel), image, channels));
