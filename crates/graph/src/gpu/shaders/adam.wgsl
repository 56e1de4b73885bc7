let m = mix($out[firsts + k], g, first_rate);
$out[firsts + k] = m;
let count = $out[steps];
let direction = m / rise(count * log_first_beta) / (sqrt(v / rise(count * log_second_beta)) + epsilon);
