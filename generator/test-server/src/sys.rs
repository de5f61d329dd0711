//! Safe wrappers for the system calls that the standard library lacks.

use std::io;
use std::mem::zeroed;
use std::os::fd::{AsRawFd, FromRawFd, OwnedFd, RawFd};
use std::ptr;
use std::time::Duration;

const EVENTS_PER_WAIT: usize = 256;

fn check(result: libc::c_int) -> io::Result<libc::c_int> {
    if result < 0 {
        Err(io::Error::last_os_error())
    } else {
        Ok(result)
    }
}

/// Level-triggered. A descriptor is its own token, and leaves the set when it is closed.
pub struct Epoll(OwnedFd);

pub struct Event {
    pub fd: RawFd,
    pub readable: bool,
    /// Nothing more can be sent.
    pub broken: bool,
}

impl Epoll {
    pub fn new() -> io::Result<Self> {
        // SAFETY: nothing else owns the new descriptor.
        unsafe {
            Ok(Self(OwnedFd::from_raw_fd(check(libc::epoll_create1(
                libc::EPOLL_CLOEXEC,
            ))?)))
        }
    }

    /// Starts to watch for input.
    pub fn add(&self, fd: RawFd) -> io::Result<()> {
        self.control(libc::EPOLL_CTL_ADD, fd, libc::EPOLLIN)
    }

    pub fn change(&self, fd: RawFd, read: bool, write: bool) -> io::Result<()> {
        let events = if read { libc::EPOLLIN } else { 0 } | if write { libc::EPOLLOUT } else { 0 };
        self.control(libc::EPOLL_CTL_MOD, fd, events)
    }

    fn control(&self, operation: libc::c_int, fd: RawFd, events: libc::c_int) -> io::Result<()> {
        let mut event = libc::epoll_event {
            events: events as u32,
            u64: fd as u64,
        };
        // SAFETY: the pointer is to a live local.
        check(unsafe { libc::epoll_ctl(self.0.as_raw_fd(), operation, fd, &mut event) }).map(drop)
    }

    /// Adds what is ready to `events`. An interruption adds nothing.
    pub fn wait(&self, events: &mut Vec<Event>, sleep: bool) {
        let mut slots = [std::mem::MaybeUninit::<libc::epoll_event>::uninit(); EVENTS_PER_WAIT];
        let timeout = if sleep { -1 } else { 0 };
        // SAFETY: the kernel fills the first `count` slots, and no more than there are.
        let ready: &[libc::epoll_event] = unsafe {
            let start = slots.as_mut_ptr().cast();
            let count = libc::epoll_wait(self.0.as_raw_fd(), start, EVENTS_PER_WAIT as _, timeout);
            std::slice::from_raw_parts(start, count.max(0) as usize)
        };
        events.extend(ready.iter().map(|event| Event {
            fd: event.u64 as RawFd,
            readable: event.events & libc::EPOLLIN as u32 != 0,
            broken: event.events & (libc::EPOLLERR | libc::EPOLLHUP) as u32 != 0,
        }));
    }
}

/// Readable from when it rings until it is set again. Unlike a sleep, it has no timer slack.
pub struct Alarm(OwnedFd);

impl Alarm {
    pub fn new() -> io::Result<Self> {
        // SAFETY: nothing else owns the new descriptor.
        unsafe {
            let fd = check(libc::timerfd_create(
                libc::CLOCK_MONOTONIC,
                libc::TFD_CLOEXEC,
            ))?;
            Ok(Self(OwnedFd::from_raw_fd(fd)))
        }
    }

    pub fn fd(&self) -> RawFd {
        self.0.as_raw_fd()
    }

    /// Zero turns it off.
    pub fn set(&self, after: Duration) {
        // SAFETY: the structure is plain integers and is live for the call.
        unsafe {
            let mut setting: libc::itimerspec = zeroed();
            setting.it_value.tv_sec = after.as_secs() as _;
            setting.it_value.tv_nsec = after.subsec_nanos().into();
            libc::timerfd_settime(self.fd(), 0, &setting, ptr::null_mut());
        }
    }
}

pub struct StopSignals(libc::sigset_t);

impl StopSignals {
    pub fn block() -> Self {
        // SAFETY: the set is initialised before it is used.
        unsafe {
            let mut set = zeroed();
            libc::sigemptyset(&mut set);
            libc::sigaddset(&mut set, libc::SIGTERM);
            libc::sigaddset(&mut set, libc::SIGINT);
            libc::pthread_sigmask(libc::SIG_BLOCK, &set, ptr::null_mut());
            Self(set)
        }
    }

    pub fn wait(&self) {
        // SAFETY: both pointers are to live values.
        unsafe { libc::sigwait(&self.0, &mut 0) };
    }
}

pub fn raise_descriptor_limit() {
    // SAFETY: the structure is plain integers and is live for both calls.
    unsafe {
        let mut limit: libc::rlimit = zeroed();
        if libc::getrlimit(libc::RLIMIT_NOFILE, &mut limit) == 0 {
            limit.rlim_cur = limit.rlim_max;
            libc::setrlimit(libc::RLIMIT_NOFILE, &limit);
        }
    }
}
