//! Requests to stop: Ctrl-C, SIGTERM as schedulers send it, and a terminal that closes. Each asks for
//! a clean stop, and only a second Ctrl-C exits at once.

use std::io;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, LazyLock};

use signal_hook::consts::{SIGINT, SIGTERM};

use crate::console;

/// The latest signal, or 0.
static SIGNAL: LazyLock<Arc<AtomicUsize>> = LazyLock::new(Arc::default);
static INPUT_HAS_ENDED: AtomicBool = AtomicBool::new(false);

pub fn listen() {
    // This fails only if a handler is installed already, as on a second command in one process.
    _ = ctrlc::set_handler(|| {
        if SIGNAL.swap(SIGINT as usize, Relaxed) == SIGINT as usize {
            std::process::exit(exit_status().into());
        }
        console::note("\nFinishing this update and saving. Press Ctrl-C again to exit at once.");
    });

    let note =
        |signal| _ = signal_hook::flag::register_usize(signal, SIGNAL.clone(), signal as usize);
    note(SIGTERM);
    // Under `nohup` there is no terminal, and a hang-up must stay ignored.
    #[cfg(unix)]
    if io::IsTerminal::is_terminal(&io::stderr()) {
        note(signal_hook::consts::SIGHUP);
    }
}

/// Lets the end of standard input ask for a clean stop too.
pub fn listen_for_end_of_input() {
    std::thread::spawn(|| {
        _ = io::copy(&mut io::stdin(), &mut io::sink());
        INPUT_HAS_ENDED.store(true, Relaxed);
    });
}

pub fn was_requested() -> bool {
    SIGNAL.load(Relaxed) != 0 || INPUT_HAS_ENDED.load(Relaxed)
}

/// As a shell reports a process that the signal has ended.
pub fn exit_status() -> u8 {
    128 + SIGNAL.load(Relaxed) as u8
}
