let reset = sigmoid(x[0] + product[0]);
let forget = sigmoid(x[1] + product[1]);
let reset_term = reset * (product[2] + $bias(unit));
let candidate = stable_tanh(x[2] + reset_term);
let kept = forget * (memory - candidate);
let h = candidate + kept;

let dh_dc = 1.0;
let slope = (1.0 - forget) * (1.0 - candidate * candidate);
let slopes = vec4f(slope * reset_term * (1.0 - reset), kept * (1.0 - forget), slope * reset, slope);
