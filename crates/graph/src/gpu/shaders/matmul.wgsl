let product = i / (rows * columns);
let a = product * rows * terms + i / columns % rows * a_row;
let b = product * columns * terms + i % columns * b_column;
var total = 0.0;
for (var k = 0u; k < terms; k++) {
    total += $a(a + k * a_term) * $b(b + k * b_term);
}
return total;
