//! A timeline, pinned to the monotonic clock.

use crate::clock::{NEVER, Nanos};
use crate::pacing::{Slice, Timeline};

pub struct Stopwatch {
    timeline: Timeline,
    origin: Nanos,
    slice: Slice,
}

impl Stopwatch {
    /// Own time stands at zero until `start`.
    pub fn new(timeline: Timeline) -> Self {
        Self {
            timeline,
            origin: NEVER,
            slice: timeline.slice_at(0),
        }
    }

    pub fn start(&mut self, origin: Nanos) {
        self.origin = origin;
    }

    pub fn advance(&mut self, now: Nanos) {
        if now >= self.slice_end() {
            self.slice = self.timeline.slice_at(now - self.origin);
        }
    }

    /// The side that has the load.
    pub fn owner(&self) -> usize {
        self.slice.side
    }

    pub fn slice_start(&self) -> Nanos {
        self.origin + self.slice.start
    }

    pub fn slice_end(&self) -> Nanos {
        self.origin + self.slice.end
    }

    pub fn end(&self) -> Nanos {
        self.origin + self.timeline.end()
    }

    pub fn in_window(&self, instant: Nanos) -> bool {
        instant >= self.origin + self.timeline.warmup * self.timeline.sides() as Nanos
    }

    /// A side's own time at any instant. After the end it passes for both sides.
    pub fn own_time(&self, side: usize, instant: Nanos) -> Nanos {
        let elapsed = instant.saturating_sub(self.origin);
        if (self.slice.start..self.slice.end).contains(&elapsed) {
            self.slice.own_time(side, elapsed)
        } else if let Some(overtime) = elapsed.checked_sub(self.timeline.end()) {
            self.timeline.own_end() + overtime
        } else {
            self.timeline.slice_at(elapsed).own_time(side, elapsed)
        }
    }

    /// When the owner's own time reaches `own`, or the slice's end if that comes first.
    pub fn instant_of(&self, own: Nanos) -> Nanos {
        (self.slice_start() + own.saturating_sub(self.slice.own_start)).min(self.slice_end())
    }
}
