// One of `parts` interleaved shares of a sum along an axis.
let first = i / (parts * inner) * len * inner + i % inner;
var total = 0.0;
for (var k = i / inner % parts; k < len; k += parts) {
    total += $x(first + k * inner);
}
return total;
