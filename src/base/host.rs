//! The host's memory.

use anyhow::Result;
use sysinfo::{Pid, ProcessRefreshKind, ProcessesToUpdate, System};

use crate::base::units;
use crate::skip;

/// Skips work that needs more memory than is free, since a failed allocation ends the process.
pub(crate) fn require_memory(bytes: f64) -> Result<()> {
    const ALWAYS_FITS: f64 = (64 << 20) as f64;
    if bytes <= ALWAYS_FITS {
        return Ok(());
    }
    let mut system = System::new()?;
    system.refresh_memory();
    let container =
        system.cgroup_limits().map(|limits| limits.total_memory.saturating_sub(limits.rss));
    let free = system.available_memory().min(container.unwrap_or(u64::MAX)) as f64;
    if bytes > free {
        let [needed, free] = [bytes, free].map(|bytes| units::quantity(bytes, "B"));
        skip!("needs about {needed} of memory, and {free} is free");
    }
    Ok(())
}

/// The bytes of memory that a process holds.
pub(crate) fn memory_of(process_id: u32) -> Option<u64> {
    let (mut system, id) = (System::new().ok()?, Pid::from_u32(process_id));
    let memory = ProcessRefreshKind::nothing().without_tasks().with_memory();
    system.refresh_processes_specifics(ProcessesToUpdate::Some(&[id]), false, memory);
    Some(system.process(id)?.memory())
}
