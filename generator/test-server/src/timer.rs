//! A timerfd. Unlike a sleep, it is not delayed by the kernel's timer slack.

use std::io;
use std::os::fd::{AsRawFd, OwnedFd, RawFd};
use std::time::Duration;

use rustix::time::{self, Itimerspec, TimerfdClockId, TimerfdFlags, TimerfdTimerFlags, Timespec};

/// Readable from when it expires until it is set again.
pub struct Timer(OwnedFd);

impl Timer {
    pub fn new() -> io::Result<Self> {
        let fd = time::timerfd_create(TimerfdClockId::Monotonic, TimerfdFlags::CLOEXEC)?;
        Ok(Self(fd))
    }

    pub fn fd(&self) -> RawFd {
        self.0.as_raw_fd()
    }

    /// A duration of zero turns the timer off.
    pub fn set(&self, after: Duration) {
        let setting = Itimerspec {
            it_interval: Timespec::default(),
            it_value: after.try_into().expect("a delay is at most an hour"),
        };
        time::timerfd_settime(&self.0, TimerfdTimerFlags::empty(), &setting)
            .expect("the descriptor and the time are valid");
    }
}
