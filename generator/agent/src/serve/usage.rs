//! Sums the CPU time and memory of a supervisor's descendants.

use serde::Serialize;

use crate::handle::Identity;
use crate::sys::{self, Pid};
use crate::tree::{self, Finder};

#[derive(Default, Serialize)]
pub struct Usage {
    pub cpu_ns: u64,
    pub rss_bytes: u64,
    pub vsz_bytes: u64,
    pub processes: u64,
    pub threads: u64,
}

pub struct Meter {
    finder: Finder,
    highest_cpu_ns: u64,
}

impl Meter {
    pub fn new(finder: Finder) -> Self {
        Self {
            finder,
            highest_cpu_ns: 0,
        }
    }

    /// `None` once the supervisor has ended.
    pub fn read(&mut self, supervisor: &Identity) -> Option<Usage> {
        let mut usage = Usage::default();
        let mut reaped_ticks = supervisor.stat()?.reaped_children_ticks;
        for member in self.finder.descendants(supervisor.pid) {
            reaped_ticks += member.reaped_children_ticks;
            usage.cpu_ns += sys::process_cpu_ns(member.pid).unwrap_or(0);
            if !member.ended {
                let (virtual_pages, resident_pages) = pages(member.pid).unwrap_or_default();
                usage.vsz_bytes += virtual_pages * sys::page_bytes();
                usage.rss_bytes += resident_pages * sys::page_bytes();
                usage.processes += 1;
                usage.threads += member.threads;
            }
        }
        // The kernel rounds a reaped child's time down to ticks, which could make the sum fall.
        usage.cpu_ns = self
            .highest_cpu_ns
            .max(usage.cpu_ns + reaped_ticks * sys::tick_ns());
        self.highest_cpu_ns = usage.cpu_ns;
        Some(usage)
    }
}

/// From `statm`, since newer kernels only estimate the resident size in `stat`.
pub fn pages(pid: Pid) -> Option<(u64, u64)> {
    let mut buffer = [0; 256];
    let line = str::from_utf8(tree::read_small(pid, "statm", &mut buffer)?).ok()?;
    let mut numbers = line.split(' ').map(|field| field.parse().ok());
    Some((numbers.next()??, numbers.next()??))
}
