// The first largest element along an axis, and its position.
let first = i / inner * len * inner + i % inner;
var largest = $x(first);
var position = 0u;
for (var k = 1u; k < len; k++) {
    let next = $x(first + k * inner);
    if next > largest {
        largest = next;
        position = k;
    }
}
