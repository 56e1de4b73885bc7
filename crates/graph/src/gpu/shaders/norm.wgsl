// Fills in the optimiser's record.
let squares = $total(0);
let norm = select(squares, sqrt(squares), is_finite(squares));
$out[record] = norm;
if !is_finite(norm) { $out[record + 1] = 1.0; }
