//! Ctrl-C: the first asks for a clean stop, and the second exits at once.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use crate::{Status, console};

static REQUESTED: AtomicBool = AtomicBool::new(false);

pub fn listen() {
    // This fails only if a handler is installed already, as on a second command in one process.
    _ = ctrlc::set_handler(|| {
        if REQUESTED.swap(true, Relaxed) {
            std::process::exit(Status::Interrupted as i32);
        }
        console::note("\nFinishing this update and saving. Press Ctrl-C again to exit at once.");
    });
}

pub fn was_requested() -> bool {
    REQUESTED.load(Relaxed)
}
