//! Ctrl-C: the first asks for a clean stop, and the second exits at once.

use std::io;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use crate::{Status, console};

static REQUESTED: AtomicBool = AtomicBool::new(false);
static INPUT_HAS_ENDED: AtomicBool = AtomicBool::new(false);

pub fn listen() {
    // This fails only if a handler is installed already, as on a second command in one process.
    _ = ctrlc::set_handler(|| {
        if REQUESTED.swap(true, Relaxed) {
            std::process::exit(Status::Interrupted as i32);
        }
        console::note("\nFinishing this update and saving. Press Ctrl-C again to exit at once.");
    });
}

/// Lets the end of standard input ask for a clean stop too.
pub fn listen_for_end_of_input() {
    std::thread::spawn(|| {
        _ = io::copy(&mut io::stdin(), &mut io::sink());
        INPUT_HAS_ENDED.store(true, Relaxed);
    });
}

pub fn was_requested() -> bool {
    REQUESTED.load(Relaxed) || INPUT_HAS_ENDED.load(Relaxed)
}
