let reset = sigmoid(x[0] + product[0]);
let retention = sigmoid(x[1] + product[1]);
let recalled = reset * (product[2] + $bias(unit));
let candidate = squash(x[2] + recalled);
let kept = retention * (memory - candidate);
let h = candidate + kept;

let exposure = 1.0;
let slope = (1.0 - retention) * (1.0 - candidate * candidate);
let slopes = vec4f(slope * recalled * (1.0 - reset), kept * (1.0 - retention), slope * reset, slope);
