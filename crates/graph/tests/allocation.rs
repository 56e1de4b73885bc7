//! Running a program allocates nothing.
//! Every thread is counted, so this runs without the test harness, whose own thread allocates.

mod network;

use std::alloc::System;

use rollick_graph::{Cell, Cpu};
use stats_alloc::{INSTRUMENTED_SYSTEM, Region, StatsAlloc};

#[global_allocator]
static ALLOCATOR: &StatsAlloc<System> = &INSTRUMENTED_SYSTEM;

fn main() {
    // On macOS a new mutex allocates, and threads take chunks of a large buffer through one.
    let threads = if cfg!(target_os = "macos") { 1 } else { 2 };

    for cell in [Cell::Lstm, Cell::Gru] {
        let network = network::Network::new(cell);
        let mut cpu = Cpu::new(&network.blueprint, threads);
        network.fill(&mut cpu);
        // Starting a worker allocates.
        network.train(&mut cpu);

        let region = Region::new(ALLOCATOR);
        network.train(&mut cpu);
        assert_eq!(region.change().allocations + region.change().reallocations, 0);
    }
}
