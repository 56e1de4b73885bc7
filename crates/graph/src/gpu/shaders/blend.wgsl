// At a rate of 1 the formula would round, and keep a NaN in the target.
let rate = bitcast<f32>($rate(0));
let old = $out[targets + i];
let source = $out[sources + i];
$out[targets + i] = select(old + rate * (source - old), source, rate == 1.0);
