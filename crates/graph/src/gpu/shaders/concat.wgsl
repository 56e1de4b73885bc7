let line = i / (left + right);
let k = i % (left + right);
if k < left { return $a(line * left + k); }
return $b(line * right + k - left);
