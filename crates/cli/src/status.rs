//! How a command ended, which decides its exit status.

#[derive(Clone, Copy)]
pub enum Status {
    Done,
    Failed,
    BadInput,
    Interrupted,
}
