let own = spot_at(i, positions, channels);
let tap = u32($winners(i));
let pixel = own.pixel * stride + vec2u(tap % kernel.x, tap / kernel.x) - padding;
return $values(index_of(Spot(own.row, pixel, own.channel), image, channels));
