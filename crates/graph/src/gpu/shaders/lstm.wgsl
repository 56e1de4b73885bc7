let sums = x + product;
let input = sigmoid(sums[0]);
let retention = sigmoid(sums[1]);
let candidate = squash(sums[2]);
let output = sigmoid(sums[3]);

let kept = retention * memory;
let added = input * candidate;
let squashed = squash(kept + added);
let h = output * squashed;
$out[here + size + unit] = kept + added;

let exposure = output - h * squashed;
let slopes = vec4f(added * (1.0 - input), kept * (1.0 - retention), input - added * candidate, h * (1.0 - output));
