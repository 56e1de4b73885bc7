let m = mix($out[firsts + k], g, first_rate);
$out[firsts + k] = m;
let count = $out[steps];
let direction = m / one_minus_exp(count * log_first_beta) / (sqrt(v / one_minus_exp(count * log_second_beta)) + epsilon) + weight_decay * w;
