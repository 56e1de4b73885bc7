//! The nodes recorded so far.
//!
//! The tape is thread-local, which is what lets a tensor be `Copy` with no lifetime.

use std::cell::RefCell;
use std::collections::HashMap;
use std::sync::atomic::{AtomicU64, Ordering};

use crate::{GraphError, Node, NodeId};

pub const STRAY_TENSOR: &str = "a tensor exists only inside the trace that made it";

thread_local! {
    static TAPE: RefCell<Option<Tape>> = const { RefCell::new(None) };
}

pub struct Tape {
    pub id: u64,
    pub mode: Mode,
    pub nodes: Vec<Node>,
    /// Finds a node that was already recorded, so that common subexpressions are shared.
    known: HashMap<Node, NodeId>,
    /// The first error, which may be the cause of all later ones.
    pub error: Option<GraphError>,
}

/// What is being traced.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Mode {
    /// A program for sequences of `steps` rows. An error in it is a bug, and panics.
    Program { steps: usize },
    /// A function, which may come from a user. An error in it is kept, and tracing goes on.
    Function,
}

impl Tape {
    /// Records `node`, unless the tape has it already.
    pub fn intern(&mut self, node: Node) -> NodeId {
        *self.known.entry(node).or_insert_with_key(|node| {
            self.nodes.push(node.clone());
            self.nodes.len() - 1
        })
    }
}

/// Restores the enclosing tape, even when tracing panics.
struct Enclosing(Option<Tape>);

impl Drop for Enclosing {
    fn drop(&mut self) {
        TAPE.set(self.0.take());
    }
}

/// Runs `body` on a new tape, and gives its result and the nodes that it recorded.
pub fn record<R>(mode: Mode, body: impl FnOnce() -> R) -> (R, Vec<Node>) {
    static TAPES: AtomicU64 = AtomicU64::new(0);
    let id = TAPES.fetch_add(1, Ordering::Relaxed);
    let tape = Tape { id, mode, nodes: Vec::new(), known: HashMap::new(), error: None };
    let _enclosing = Enclosing(TAPE.replace(Some(tape)));

    (body(), with(|tape| std::mem::take(&mut tape.nodes)))
}

/// Gives `action` the current tape, if anything is being traced.
pub fn try_with<R>(action: impl FnOnce(&mut Tape) -> R) -> Option<R> {
    TAPE.with_borrow_mut(|tape| tape.as_mut().map(action))
}

#[track_caller]
pub fn with<R>(action: impl FnOnce(&mut Tape) -> R) -> R {
    try_with(action).expect(STRAY_TENSOR)
}

pub fn is_recording() -> bool {
    TAPE.with_borrow(Option::is_some)
}

#[track_caller]
pub fn mode() -> Mode {
    with(|tape| tape.mode)
}

/// Reports an error at the caller's line, as the [`Mode`] requires.
#[track_caller]
pub fn fail(message: String) {
    assert!(mode() == Mode::Function, "{message}");

    let error = GraphError::new(message);
    with(|tape| _ = tape.error.get_or_insert(error));
}

/// The current trace's first error, if it has one.
pub fn check() -> Result<(), GraphError> {
    try_with(|tape| tape.error.clone()).flatten().map_or(Ok(()), Err)
}
