//! Bounds on a function, so that no file can exhaust time or memory, or overflow an index.

/// The most that there may be of something.
pub struct Limit(usize, &'static str);

pub const BYTES: Limit = Limit(1 << 24, "bytes in a stored function");
pub const ARGUMENTS: Limit = Limit(1 << 12, "arguments");
pub const NAME: Limit = Limit(256, "bytes in a name");

/// Scheduling can take time and memory in proportion to the square of these two.
pub const NODES: Limit = Limit(1 << 12, "nodes");
pub const OPERANDS: Limit = Limit(1 << 14, "operands and outputs");

/// Of one row, if it is batched. This is the largest buffer that WebGPU promises.
pub const TENSOR: Limit = Limit(1 << 25, "elements in a tensor");
pub const ALL_TENSORS: Limit = Limit(1 << 28, "elements in all tensors together");

/// Shaders read a position as a float, which is exact up to this.
pub const TAKEN: Limit = Limit(1 << 24, "elements in a tensor that is taken from");
/// A tensor counts as many times as its most used element is taken.
pub const ALL_TAKEN: Limit = Limit(1 << 25, "elements in the gradients of all that is taken");

/// Shaders count a window's pixels in floats, which are exact up to the square of this.
pub const WINDOW: Limit = Limit(1 << 12, "pixels in a stride or a window's side");

impl Limit {
    pub fn check(&self, count: usize) -> Result<(), String> {
        let &Self(most, what) = self;
        if count <= most { Ok(()) } else { Err(format!("{count} {what}, but the limit is {most}")) }
    }
}
