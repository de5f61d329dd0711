//! Edge-triggered epoll: a socket is registered once, and never changed for a request.

use std::io;
use std::os::fd::{AsRawFd, FromRawFd, OwnedFd, RawFd};

use crate::clock::{Nanos, SECOND};

const INTEREST: i32 = libc::EPOLLIN | libc::EPOLLOUT | libc::EPOLLRDHUP | libc::EPOLLET;

pub struct Poller(OwnedFd);

#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct Event(libc::epoll_event);

impl Event {
    pub const EMPTY: Self = Self(libc::epoll_event { events: 0, u64: 0 });

    pub fn token(self) -> u64 {
        self.0.u64
    }

    pub fn readable(self) -> bool {
        self.0.events as i32 & libc::EPOLLIN != 0 || self.hung_up()
    }

    pub fn hung_up(self) -> bool {
        self.0.events as i32 & (libc::EPOLLRDHUP | libc::EPOLLHUP | libc::EPOLLERR) != 0
    }
}

impl Poller {
    pub fn new() -> io::Result<Self> {
        // SAFETY: a descriptor that was just created has no other owner.
        match unsafe { libc::epoll_create1(libc::EPOLL_CLOEXEC) } {
            ..0 => Err(io::Error::last_os_error()),
            fd => Ok(Self(unsafe { OwnedFd::from_raw_fd(fd) })),
        }
    }

    pub fn watch(&self, fd: RawFd, token: u64) -> io::Result<()> {
        self.control(libc::EPOLL_CTL_ADD, fd, token)
    }

    /// Asks for another event from a socket that was left with bytes unread.
    pub fn remind(&self, fd: RawFd, token: u64) -> io::Result<()> {
        self.control(libc::EPOLL_CTL_MOD, fd, token)
    }

    fn control(&self, operation: i32, fd: RawFd, token: u64) -> io::Result<()> {
        let mut event = libc::epoll_event {
            events: INTEREST as u32,
            u64: token,
        };
        // SAFETY: `event` outlives the call.
        match unsafe { libc::epoll_ctl(self.0.as_raw_fd(), operation, fd, &mut event) } {
            0 => Ok(()),
            _ => Err(io::Error::last_os_error()),
        }
    }

    /// Fills `events` with what is ready now, and returns how many.
    pub fn ready(&self, events: &mut [Event]) -> usize {
        let (place, room) = (events.as_mut_ptr().cast(), events.len() as i32);
        // SAFETY: `Event` is laid out as `epoll_event`, and there is room for that many.
        unsafe { libc::epoll_wait(self.0.as_raw_fd(), place, room, 0) }.max(0) as usize
    }

    /// Blocks until something is ready. Unlike epoll_wait, ppoll times out to the nanosecond.
    pub fn sleep(&self, limit: Nanos) {
        let mut fd = libc::pollfd {
            fd: self.0.as_raw_fd(),
            events: libc::POLLIN,
            revents: 0,
        };
        let limit = libc::timespec {
            tv_sec: (limit / SECOND) as _,
            tv_nsec: (limit % SECOND) as _,
        };
        // SAFETY: both structures outlive the call.
        unsafe { libc::ppoll(&mut fd, 1, &limit, std::ptr::null()) };
    }
}
