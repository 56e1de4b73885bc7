// From the tangent of one unit's pre-activations to that of its `h`.
let unit = i % size;
let row = i / size * steps + $round(0);
let past = row * history_width + unit;
let earlier = (row - 1) * width;
let continues = $history(row * history_width + restarted_at) == 0.0;

var terms = vec4f();
for (var gate = 0u; gate < 4; gate++) {
    var change = $direct((row * 4 + gate) * size + unit);
    if continues && gate < gates {
        let line = (gate * size + unit) * size;
        for (var k = 0u; k < size; k++) { change += $weight(line + k) * $out[earlier + k]; }
    }
    terms[gate] = $history(past + slopes_at + gate * size) * change;
}

var dc = terms[0] + terms[1] + terms[2];
if continues { dc += $history(past + forget_at) * $out[earlier + size + unit]; }
let dh = $history(past + dh_dc_at) * dc + terms[3];
$out[row * width + unit] = dh;
$out[row * width + size + unit] = select(dc, dh, is_gru);
