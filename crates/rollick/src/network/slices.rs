//! Splitting a tensor into consecutive parts.

use rollick_graph::Tensor;

/// Each call takes the next `len` numbers of the last axis.
pub fn slicer(whole: Tensor) -> impl FnMut(usize) -> Tensor {
    let mut end = 0;
    move |len| {
        end += len;
        whole.slice(end - len, len)
    }
}
