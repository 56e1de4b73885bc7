// A workgroup sums one part of the terms for one tile of the result. Each of its threads keeps
// some blocks of four by four sums.
const threads = left_threads * right_threads;

@compute @workgroup_size(threads)
fn main(
    @builtin(workgroup_id) id: vec3u,
    @builtin(num_workgroups) grid: vec3u,
    @builtin(local_invocation_index) thread: u32,
) {
    let group = id.y * grid.x + id.x;
    let part = group / tiles;
    if part >= parts { return; }
    let first_row = group % tiles / tiles_across * 4 * left_vectors;
    let first_column = group % tiles_across * 4 * right_vectors;
    let y = thread / right_threads;
    let x = thread % right_threads;

    var sums: array<array<array<vec4f, 4>, right_each>, left_each>;
    for (var first = part * part_len; first < min(terms, (part + 1) * part_len); first += depth) {
        load_left(thread, first_row, first);
        load_right(thread, first_column, first);
        workgroupBarrier();

        for (var k = 0u; k < depth; k++) {
            for (var a = 0u; a < left_each; a++) {
                let left = left_tile[k][a * left_threads + y];
                for (var b = 0u; b < right_each; b++) {
                    let right = right_tile[k][b * right_threads + x];
                    for (var lane = 0u; lane < 4; lane++) {
                        sums[a][b][lane] = fma(vec4f(left[lane]), right, sums[a][b][lane]);
                    }
                }
            }
        }
        workgroupBarrier();
    }

    for (var a = 0u; a < 4 * left_each; a++) {
        let row = first_row + a % 4 * left_vectors + a / 4 * left_threads + y;
        for (var b = 0u; b < 4 * right_each; b++) {
            let column = first_column + b % 4 * right_vectors + b / 4 * right_threads + x;
            if row < left_lines && column < right_lines {
                $out[(part * left_lines + row) * right_lines + column] = sums[a / 4][b / 4][a % 4][b % 4];
            }
        }
    }
}
