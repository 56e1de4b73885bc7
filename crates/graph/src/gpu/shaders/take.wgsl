let position = u32($positions(i % count));
if position == size { return 0.0; }
return $x(i / count * size + position);
