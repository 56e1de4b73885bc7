// One unit's step, and its part of the history.
let unit = i % size;
let row = i / size * steps + $round(0);
let here = row * width;
let restarts = $restarts(row) != 0.0;

var product = vec4f();
var previous = vec2f();
for (var k = 0u; k < state_width; k++) {
    var state: f32;
    if restarts { state = $state(row * state_width + k); } else { state = $out[here - width + k]; }
    if k == unit { previous.x = state; }
    if k == state_width - size + unit { previous.y = state; }
    if k < size {
        for (var gate = 0u; gate < gates; gate++) {
            product[gate] += $weight((gate * size + unit) * size + k) * state;
        }
    }
}
var x = vec4f();
for (var gate = 0u; gate < gates; gate++) { x[gate] = $x((row * gates + gate) * size + unit); }
let memory = previous.y;

// Gives `h`, `slopes`, `forget` and `dh_dc`.
$cell

$out[here + unit] = h;
$out[here + previous_h_at + unit] = previous.x;
for (var gate = 0u; gate < 4; gate++) { $out[here + slopes_at + gate * size + unit] = slopes[gate]; }
$out[here + forget_at + unit] = forget;
$out[here + dh_dc_at + unit] = dh_dc;
if unit == 0 { $out[here + restarted_at] = f32(restarts); }
