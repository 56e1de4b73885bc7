// From the gradient of one unit's `h` to that of its pre-activations, last step first.
let unit = i % size;
let row = i / size * steps + steps - 1 - $round(0);
let past = row * history_width + unit;
let later = (row + 1) * width;

var dh = $direct(row * size + unit);
var dc = 0.0;
if $round(0) > 0 && $history((row + 1) * history_width + restarted_at) == 0.0 {
    for (var k = 0u; k < gates * size; k++) { dh += $out[later + k] * $weight(k * size + unit); }
    dc = $out[later + 4 * size + unit];
}
dc += dh * $history(past + dh_dc_at);

for (var gate = 0u; gate < 4; gate++) {
    let factor = select(dh, dc, is_gru || gate < 3);
    $out[row * width + gate * size + unit] = $history(past + slopes_at + gate * size) * factor;
}
$out[row * width + 4 * size + unit] = $history(past + forget_at) * dc;
