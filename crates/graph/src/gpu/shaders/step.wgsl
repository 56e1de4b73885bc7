// One weight's step. The gradients and the averages hold it at `k`.
let norm = $out[record];
if !is_finite(norm) { return; }
let k = offset + i;
let w = $out[weights + i];
let g = $out[gradients + k] * select(1.0, max_norm / (norm + 1e-6), norm + 1e-6 > max_norm) + l2 * w;
let v = mix($out[seconds + k], g * g, second_rate);
$out[seconds + k] = v;

// Gives `direction`.
$rule

$out[weights + i] -= bitcast<f32>($rate(0)) * direction;
