//! Large arrays are not copied on their way to or from a file. Alone in its binary, since it counts
//! every thread.

use std::alloc::System;

use rollick_state::{Archive, State};
use stats_alloc::{INSTRUMENTED_SYSTEM, Region, StatsAlloc};

#[global_allocator]
static ALLOCATOR: &StatsAlloc<System> = &INSTRUMENTED_SYSTEM;

const LARGE: usize = 4_000_000;
const SMALL: usize = 100_000;

#[test]
fn writing_holds_no_copy_of_an_array_and_reading_holds_one_at_most() {
    let (folder, frames) = (tempfile::tempdir().unwrap(), vec![7u8; LARGE]);
    let (path, mut state) = (folder.path().join("file"), State::default());

    let writing = Region::new(ALLOCATOR);
    state.put("replay.frames", &frames);
    Archive::write(&path, "", &state).unwrap();
    assert!(writing.change().bytes_allocated < SMALL);

    let reading = Region::new(ALLOCATOR);
    let archive = Archive::read(&path).unwrap();
    assert!(archive.state().child("replay").bytes("frames").unwrap() == frames);
    assert!(reading.change().bytes_allocated < LARGE + SMALL);

    let (mut room, leaving) = (vec![0u8; LARGE], Region::new(ALLOCATOR));
    let archive = Archive::read_leaving(&path, |_, _| true).unwrap();
    archive.state().fill("replay.frames", &mut room).unwrap();
    assert!(room == frames && leaving.change().bytes_allocated < SMALL);
}
