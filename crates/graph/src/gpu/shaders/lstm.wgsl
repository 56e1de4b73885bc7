let sums = x + product;
let input = sigmoid(sums[0]);
let forget = sigmoid(sums[1]);
let candidate = stable_tanh(sums[2]);
let output = sigmoid(sums[3]);

let kept = forget * memory;
let added = input * candidate;
let tanh_c = stable_tanh(kept + added);
let h = output * tanh_c;
$out[here + size + unit] = kept + added;

let dh_dc = output - h * tanh_c;
let slopes = vec4f(added * (1.0 - input), kept * (1.0 - forget), input - added * candidate, h * (1.0 - output));
