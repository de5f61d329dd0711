//! Times are plain nanosecond counts on the monotonic clock.

pub type Nanos = u64;

pub const MICROSECOND: Nanos = 1_000;
pub const MILLISECOND: Nanos = 1_000_000;
pub const SECOND: Nanos = 1_000_000_000;
/// Later than any run ends, yet safe to double and to add to.
pub const NEVER: Nanos = 1 << 61;

pub fn now() -> Nanos {
    read(libc::CLOCK_MONOTONIC)
}

pub fn unix_now() -> Nanos {
    read(libc::CLOCK_REALTIME)
}

/// The monotonic time of a wall-clock instant. A pre-emption here can only make it later.
pub fn from_unix(instant: Nanos) -> Nanos {
    let unix = unix_now();
    now().saturating_add(instant).saturating_sub(unix)
}

pub fn to_unix(instant: Nanos) -> Nanos {
    (unix_now() + instant).saturating_sub(now())
}

pub fn seconds(time: Nanos) -> f64 {
    time as f64 / SECOND as f64
}

pub fn from_timespec(time: libc::timespec) -> Nanos {
    time.tv_sec as Nanos * SECOND + time.tv_nsec as Nanos
}

fn read(clock: libc::clockid_t) -> Nanos {
    let mut time = libc::timespec {
        tv_sec: 0,
        tv_nsec: 0,
    };
    // SAFETY: `time` is a valid place to write to.
    unsafe { libc::clock_gettime(clock, &mut time) };
    from_timespec(time)
}
