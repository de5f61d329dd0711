//! Times are plain nanosecond counts on the monotonic clock.

pub type Nanos = u64;

pub const MICROSECOND: Nanos = 1_000;
pub const MILLISECOND: Nanos = 1_000_000;
pub const SECOND: Nanos = 1_000_000_000;
/// Later than any run ends, yet safe to double and to add to.
pub const NEVER: Nanos = 1 << 61;

#[inline]
pub fn now() -> Nanos {
    read(libc::CLOCK_MONOTONIC).unwrap_or_default()
}

#[inline]
pub fn unix_now() -> Nanos {
    read(libc::CLOCK_REALTIME).unwrap_or_default()
}

/// Converts a wall-clock time to the monotonic clock. Pre-emption here can only make it later.
#[inline]
pub fn from_unix(instant: Nanos) -> Nanos {
    let unix = unix_now();
    now().saturating_add(instant).saturating_sub(unix)
}

pub fn to_unix(instant: Nanos) -> Nanos {
    (unix_now() + instant).saturating_sub(now())
}

#[inline]
pub fn seconds(time: Nanos) -> f64 {
    time as f64 / SECOND as f64
}

#[inline]
pub fn from_timespec(time: libc::timespec) -> Nanos {
    time.tv_sec as Nanos * SECOND + time.tv_nsec as Nanos
}

/// Reads any clock. Returns None if it does not exist, like the CPU clock of an ended process.
#[inline]
pub fn read(clock: libc::clockid_t) -> Option<Nanos> {
    let mut time = libc::timespec::default();
    // SAFETY: `time` is a valid place to write to.
    let result = unsafe { libc::clock_gettime(clock, &mut time) };
    (result == 0).then(|| from_timespec(time))
}
