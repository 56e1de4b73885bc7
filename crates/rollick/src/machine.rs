//! How much memory a run may plan for.

use std::fmt;

use sysinfo::{MemoryRefreshKind, Process, ProcessRefreshKind, ProcessesToUpdate, System};

use crate::{Error, Result};

/// Refuses a plan that is larger than the memory that there is, and says what to lower.
pub fn ensure_fits(bytes: u128, sizes: &str) -> Result<()> {
    let limits = [(machine_memory(), "the machine has"), (left_by_ulimit(), "ulimit leaves")];
    limits.into_iter().try_for_each(|(limit, whose)| match limit.map(u128::from) {
        Some(limit) if bytes > limit => Err(Error::Input(format!(
            "this run needs {} of memory, and {whose} {}; lower {sizes}",
            Bytes(bytes),
            Bytes(limit),
        ))),
        _ => Ok(()),
    })
}

/// A measure of this process's memory, such as [`Process::memory`].
pub fn memory_in_use(measure: fn(&Process) -> u64) -> Option<u64> {
    let (mut system, process) = (System::new().ok()?, sysinfo::get_current_pid().ok()?);
    let memory = ProcessRefreshKind::nothing().with_memory();
    system.refresh_processes_specifics(ProcessesToUpdate::Some(&[process]), false, memory);
    system.process(process).map(measure)
}

/// The machine's memory, or its container's share if that is less.
fn machine_memory() -> Option<u64> {
    let mut system = System::new().ok()?;
    system.refresh_memory_specifics(MemoryRefreshKind::nothing().with_ram());
    let total = Some(system.total_memory()).filter(|&total| total > 0)?;
    Some(system.cgroup_limits().map_or(total, |limits| limits.total_memory.min(total)))
}

#[cfg(unix)]
fn left_by_ulimit() -> Option<u64> {
    use rustix::process::{Resource, getrlimit};

    let left = |resource, measure| {
        Some(getrlimit(resource).current?.saturating_sub(memory_in_use(measure).unwrap_or(0)))
    };
    let limits =
        [left(Resource::As, Process::virtual_memory), left(Resource::Data, Process::memory)];
    limits.into_iter().flatten().min()
}

#[cfg(not(unix))]
fn left_by_ulimit() -> Option<u64> {
    None
}

pub struct Bytes(pub u128);

impl fmt::Display for Bytes {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.0 as f64 / f64::from(1 << 20) {
            mebibytes if mebibytes < 1_024.0 => write!(f, "{mebibytes:.1} MiB"),
            mebibytes => write!(f, "{:.1} GiB", mebibytes / 1_024.0),
        }
    }
}
