
// One operand's tile: `depth` terms of some lines, which are the left's rows or the right's columns.
// A vector's four lines are a quarter of the tile apart, so that neighbouring threads have
// neighbouring lines. The spare vector puts successive terms in different banks.
const SIDE_vectors = SIDE_threads * SIDE_each;
var<workgroup> SIDE_tile: array<array<vec4f, SIDE_vectors + 1>, depth>;

fn SIDE_line(i: u32) -> u32 { return $line; }
fn SIDE_term(i: u32) -> u32 { return $term; }

// Past the last term it has zeros. Past the last line it repeats that line, whose sums are not kept.
fn load_SIDE(thread: u32, first_line: u32, first_term: u32) {
    for (var turn = 0u; turn < SIDE_vectors * depth / threads; turn++) {
        let at = turn * threads + thread;
        let k = select(at / SIDE_vectors, at % depth, $are_terms_contiguous);
        let vector = select(at % SIDE_vectors, at / depth, $are_terms_contiguous);

        var values = vec4f();
        if terms % depth == 0 || first_term + k < terms {
            let term = SIDE_term(first_term + k);
            for (var lane = 0u; lane < 4; lane++) {
                let line = min(first_line + lane * SIDE_vectors + vector, SIDE_lines - 1);
                values[lane] = $SIDE(SIDE_line(line) + term);
            }
        }
        SIDE_tile[k][vector] = values;
    }
}
