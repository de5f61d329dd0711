//! Notices when something other than the agent's own processes has a CPU.
//!
//! A thread that spins at idle priority loses its CPU to whatever else wants it. Time that it lost
//! and that none of our processes used went to a neighbour, or to the hypervisor.

use std::hint;
use std::io::{self, Write};
use std::time::SystemTime;

use crate::sys::{self, Pid};
use crate::tree::{Finder, Stat};

const MICROSECOND: u64 = 1000;
const MILLISECOND: u64 = 1000 * MICROSECOND;

/// A longer time between two readings of the clock means that the thread was off its CPU.
const GAP: u64 = 5 * MICROSECOND;
/// Interrupts and switches of task belong to no process, and take less than this.
const LEAST_TAKEN: u64 = 150 * MICROSECOND;
/// Those add up in a long gap, so a neighbour must also have had one part in this many of it.
const PARTS_OF_A_GAP: u64 = 8;
/// A reader needs to know how far the watch has come, even when it has found nothing.
const REPORT_EVERY: u64 = 5 * MILLISECOND;
const LIST_AGAIN_AFTER: u64 = 100 * MILLISECOND;

/// The agent's descendants that may run on one CPU.
struct OwnProcesses {
    agent: Pid,
    cpu: usize,
    finder: Finder,
    pids: Vec<Pid>,
    listed_at: u64,
}

impl OwnProcesses {
    /// Returns whether they have changed.
    fn list(&mut self) -> bool {
        let may_run_here = |pid: &Pid| {
            *pid != std::process::id() as Pid
                && sys::affinity_of(*pid).is_ok_and(|cpus| cpus.contains(&self.cpu))
        };
        let descendants = self.finder.descendants(self.agent);
        let pids = descendants.iter().map(|stat| stat.pid);
        let pids: Vec<Pid> = pids.filter(may_run_here).collect();
        let has_new = pids.iter().any(|pid| !self.pids.contains(pid));
        (self.pids, self.listed_at) = (pids, sys::monotonic_ns());
        has_new
    }

    fn cpu_ns(&self) -> u64 {
        let times = self.pids.iter().filter_map(|&pid| sys::process_cpu_ns(pid));
        times.sum()
    }
}

/// Spins for ever. Prints `CPU FROM UNTIL` in Unix ns for each time that a neighbour had the CPU,
/// and the same with FROM equal to UNTIL to say that all is told up to then.
pub fn watch(cpu: usize) -> ! {
    // Our parent is a supervisor, and its parent is the agent.
    let supervisor = std::os::unix::process::parent_id() as Pid;
    let mut own = OwnProcesses {
        agent: Stat::read(supervisor).map_or(supervisor, |stat| stat.parent),
        cpu,
        finder: Finder::new(),
        pids: Vec::new(),
        listed_at: 0,
    };
    own.list();
    let mut used = own.cpu_ns();
    let mut last = sys::monotonic_ns();
    let mut reported = last;
    loop {
        hint::spin_loop();
        let now = sys::monotonic_ns();
        let gap = now - std::mem::replace(&mut last, now);
        // A report waits for a gap if it can, since the next request is then furthest away.
        if gap < GAP && now - reported < 2 * REPORT_EVERY {
            continue;
        }
        let before = std::mem::replace(&mut used, own.cpu_ns());
        // The sum falls when a process ends, and then says nothing of this gap.
        let taken = (used.checked_sub(before)).map_or(0, |ours| gap.saturating_sub(ours));
        let mut was_taken = taken >= LEAST_TAKEN.max(gap / PARTS_OF_A_GAP);
        if was_taken && now - own.listed_at >= LIST_AGAIN_AFTER {
            was_taken = !own.list();
            used = own.cpu_ns();
        }
        if was_taken || now - reported >= REPORT_EVERY {
            let until = sys::unix_ns(SystemTime::now()) - (sys::monotonic_ns() - now);
            let from = until - if was_taken { gap } else { 0 };
            let _ = writeln!(io::stdout(), "{cpu} {from} {until}");
            reported = now;
        }
    }
}
