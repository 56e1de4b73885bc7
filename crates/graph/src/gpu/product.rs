//! Matrix products, whose operands may lie in their arrays with any strides.

use super::work::{Id, Source, Work, constants};

/// A workgroup's threads, down and across its tile of the result.
const THREADS: [usize; 2] = [16, 8];
/// The terms that a workgroup holds in its own memory at once.
const DEPTH: usize = 16;
/// With fewer tiles than this, the sums are split into parts, to give every core work.
const ENOUGH_WORKGROUPS: usize = 512;
const MIN_TERMS_IN_A_PART: usize = 64;

/// The digits of an index, the slowest first, each with its length and its stride in an array.
pub struct Axis(pub Vec<[usize; 2]>);

impl Axis {
    fn len(&self) -> usize {
        self.0.iter().map(|[len, _]| len).product()
    }

    fn is_contiguous(&self) -> bool {
        matches!(self.0[..], [.., [_, 1]])
    }

    /// WGSL for the offset of the index `i`.
    fn offset(&self) -> String {
        let mut below = self.len();
        let digit = |(position, &[len, stride]): (usize, &[usize; 2])| {
            below /= len;
            match position {
                0 => format!("i / {below} * {stride}"),
                _ => format!("i / {below} % {len} * {stride}"),
            }
        };
        self.0.iter().enumerate().map(digit).collect::<Vec<_>>().join(" + ")
    }
}

pub struct Matrix {
    pub array: Id,
    pub rows: Axis,
    pub columns: Axis,
}

impl Matrix {
    pub fn transposed(self) -> Self {
        Self { array: self.array, rows: self.columns, columns: self.rows }
    }

    /// WGSL that loads a tile of rows for some threads, and the count of such tiles.
    fn tiles(&self, side: &str, threads: usize) -> (String, usize) {
        let lines = self.rows.len();
        // Each thread takes this many vectors, of four lines.
        let each = if lines > 4 * threads { 2 } else { 1 };
        let sizes = [("SIDE_lines", lines), ("SIDE_threads", threads), ("SIDE_each", each)];
        let text = include_str!("shaders/tile.wgsl")
            .replace("$line", &self.rows.offset())
            .replace("$term", &self.columns.offset())
            .replace("$are_terms_contiguous", &self.columns.is_contiguous().to_string());
        ((constants(sizes) + &text).replace("SIDE", side), lines.div_ceil(4 * each * threads))
    }
}

impl Work {
    pub fn product(&mut self, left: Matrix, right: Matrix) -> Id {
        let ([m, n], terms) = ([left.rows.len(), right.columns.len()], left.columns.len());
        let operands = [("left", left.array), ("right", right.array)];
        let (left, tiles_down) = left.tiles("left", THREADS[0]);
        let (right, tiles_across) = right.transposed().tiles("right", THREADS[1]);
        let tiles = tiles_down * tiles_across;

        let wanted = (ENOUGH_WORKGROUPS / tiles).min(terms / MIN_TERMS_IN_A_PART).max(1);
        let part_len = terms.div_ceil(wanted).next_multiple_of(DEPTH);
        let parts = terms.div_ceil(part_len);
        let sizes = constants([
            ("terms", terms),
            ("depth", DEPTH),
            ("part_len", part_len),
            ("parts", parts),
            ("tiles", tiles),
            ("tiles_across", tiles_across),
        ]);

        let text = sizes + &left + &right + include_str!("shaders/product.wgsl");
        let source = Source::Shader { text, workgroups: parts * tiles };
        let partial = self.push(source, parts * m * n, &operands);
        self.sum(partial, parts, m * n)
    }
}
