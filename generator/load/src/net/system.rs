//! CPUs, descriptor limits, socket options and signals.

use std::io;
use std::os::fd::{AsRawFd, RawFd};
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicI32};

use tailwatch_common::os;

static INTERRUPTED: AtomicBool = AtomicBool::new(false);
static WAKE_FD: AtomicI32 = AtomicI32::new(-1);

/// Pins the calling thread, and asks for its sleeps to end on time rather than 50 µs late.
pub fn pin_thread(cpu: Option<usize>) {
    // SAFETY: takes no pointers.
    unsafe { libc::prctl(libc::PR_SET_TIMERSLACK, 1 as libc::c_ulong) };
    if let Some(cpu) = cpu {
        let _ = os::set_affinity(&[cpu]);
    }
}

/// Raises the soft limit, and grows the descriptor table now: once there are threads, each
/// growth waits for an RCU grace period, which would stall a worker for milliseconds.
pub fn reserve_descriptors(wanted: usize) {
    os::raise_descriptor_limit();
    let highest = (wanted as u64).min(os::descriptor_limit().saturating_sub(1));
    // Making one high descriptor is enough. It is closed again at once.
    let _ = rustix::io::fcntl_dupfd_cloexec(io::stdout(), highest as RawFd);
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
    os::check(unsafe { libc::setsockopt(socket.as_raw_fd(), level, name, place, size) }).map(drop)
}

/// Catches the first SIGINT and SIGTERM. Returns a descriptor that `wake_workers` makes readable.
pub fn catch_signals() -> io::Result<RawFd> {
    extern "C" fn on_signal(_: libc::c_int) {
        INTERRUPTED.store(true, Relaxed);
        wake_workers();
    }
    // A search for capacity comes here at every step.
    if let wake_fd @ 0.. = WAKE_FD.load(Relaxed) {
        return Ok(wake_fd);
    }
    // SAFETY: the handler only stores to an atomic and writes to an eventfd.
    unsafe {
        let wake_fd = os::check(libc::eventfd(0, libc::EFD_NONBLOCK | libc::EFD_CLOEXEC))?;
        WAKE_FD.store(wake_fd, Relaxed);
        let mut action: libc::sigaction = std::mem::zeroed();
        action.sa_sigaction = on_signal as *const () as usize;
        action.sa_flags = libc::SA_RESETHAND | libc::SA_RESTART;
        for signal in [libc::SIGINT, libc::SIGTERM] {
            libc::sigaction(signal, &action, std::ptr::null_mut());
        }
        Ok(wake_fd)
    }
}

pub fn interrupted() -> bool {
    INTERRUPTED.load(Relaxed)
}

pub fn wake_workers() {
    // SAFETY: the buffer holds the eight bytes that an eventfd takes.
    unsafe { libc::write(WAKE_FD.load(Relaxed), 1u64.to_ne_bytes().as_ptr().cast(), 8) };
}
