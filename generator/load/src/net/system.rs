//! CPUs, descriptor limits, socket options and signals.

use std::io;
use std::os::fd::{AsRawFd, RawFd};
use std::sync::atomic::{AtomicBool, AtomicI32, Ordering::Relaxed};

static INTERRUPTED: AtomicBool = AtomicBool::new(false);
static ALARM: AtomicI32 = AtomicI32::new(-1);

/// The CPUs in the affinity mask, in order; none if the mask cannot be read.
pub fn allowed_cpus() -> Vec<usize> {
    // SAFETY: a zeroed set is valid, and its true size is passed.
    unsafe {
        let mut set: libc::cpu_set_t = std::mem::zeroed();
        libc::sched_getaffinity(0, size_of_val(&set), &mut set);
        (0..libc::CPU_SETSIZE as usize)
            .filter(|&cpu| libc::CPU_ISSET(cpu, &set))
            .collect()
    }
}

/// Pins the calling thread, and asks for its sleeps to end on time rather than 50 µs late.
pub fn settle_on(cpu: Option<usize>) {
    // SAFETY: a zeroed set is valid, and `cpu` came from a set of the same size.
    unsafe {
        libc::prctl(libc::PR_SET_TIMERSLACK, 1 as libc::c_ulong);
        if let Some(cpu) = cpu {
            let mut set: libc::cpu_set_t = std::mem::zeroed();
            libc::CPU_SET(cpu, &mut set);
            libc::sched_setaffinity(0, size_of_val(&set), &set);
        }
    }
}

/// Raises the soft limit, and grows the descriptor table now: once there are threads, each
/// growth waits for an RCU grace period, which would stall a worker for milliseconds.
pub fn reserve_descriptors(wanted: usize) {
    let mut limit = libc::rlimit {
        rlim_cur: 0,
        rlim_max: 0,
    };
    // SAFETY: `limit` is valid for both calls, and only the new duplicate is closed.
    unsafe {
        libc::getrlimit(libc::RLIMIT_NOFILE, &mut limit);
        limit.rlim_cur = limit.rlim_max;
        libc::setrlimit(libc::RLIMIT_NOFILE, &limit);
        let highest = (wanted as libc::rlim_t).min(limit.rlim_cur.saturating_sub(1));
        let duplicate = libc::fcntl(libc::STDOUT_FILENO, libc::F_DUPFD, highest as libc::c_int);
        if duplicate >= 0 {
            libc::close(duplicate);
        }
    }
}

/// Sets a socket option whose value is an integer.
pub(super) fn set_option(
    socket: &impl AsRawFd,
    level: libc::c_int,
    name: libc::c_int,
    value: libc::c_int,
) -> io::Result<()> {
    let (place, size) = ((&raw const value).cast(), size_of_val(&value) as _);
    // SAFETY: `place` points at an integer of that size.
    match unsafe { libc::setsockopt(socket.as_raw_fd(), level, name, place, size) } {
        0 => Ok(()),
        _ => Err(io::Error::last_os_error()),
    }
}

/// Catches the first SIGINT and SIGTERM. Returns a descriptor that `wake_workers` makes readable.
pub fn catch_signals() -> io::Result<RawFd> {
    extern "C" fn on_signal(_: libc::c_int) {
        INTERRUPTED.store(true, Relaxed);
        wake_workers();
    }
    // A search for capacity comes here at every step.
    if let alarm @ 0.. = ALARM.load(Relaxed) {
        return Ok(alarm);
    }
    // SAFETY: the handler only stores to an atomic and writes to an eventfd.
    unsafe {
        let alarm = libc::eventfd(0, libc::EFD_NONBLOCK | libc::EFD_CLOEXEC);
        if alarm < 0 {
            return Err(io::Error::last_os_error());
        }
        ALARM.store(alarm, Relaxed);
        let mut action: libc::sigaction = std::mem::zeroed();
        action.sa_sigaction = on_signal as *const () as usize;
        action.sa_flags = libc::SA_RESETHAND | libc::SA_RESTART;
        for signal in [libc::SIGINT, libc::SIGTERM] {
            libc::sigaction(signal, &action, std::ptr::null_mut());
        }
        Ok(alarm)
    }
}

pub fn interrupted() -> bool {
    INTERRUPTED.load(Relaxed)
}

pub fn wake_workers() {
    // SAFETY: the buffer holds the eight bytes that an eventfd takes.
    unsafe { libc::write(ALARM.load(Relaxed), 1u64.to_ne_bytes().as_ptr().cast(), 8) };
}
