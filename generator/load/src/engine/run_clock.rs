//! Maps the monotonic clock onto the run's timeline.

use tailwatch_common::clock::{NEVER, Nanos};

use crate::pacing::{Slice, Timeline};

pub struct RunClock {
    timeline: Timeline,
    origin: Nanos,
    slice: Slice,
}

impl RunClock {
    /// Side time stays at zero until `start` is called.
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
    pub fn active_side(&self) -> usize {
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

    /// A side's time at any instant. After the end of the run, it advances for both sides.
    pub fn side_time(&self, side: usize, instant: Nanos) -> Nanos {
        let elapsed = instant.saturating_sub(self.origin);
        if (self.slice.start..self.slice.end).contains(&elapsed) {
            self.slice.side_time(side, elapsed)
        } else if let Some(overtime) = elapsed.checked_sub(self.timeline.end()) {
            self.timeline.side_end() + overtime
        } else {
            self.timeline.slice_at(elapsed).side_time(side, elapsed)
        }
    }

    /// When the active side's time reaches `side_time`, or the slice's end if that comes first.
    pub fn instant_of(&self, side_time: Nanos) -> Nanos {
        (self.slice_start() + side_time.saturating_sub(self.slice.side_start)).min(self.slice_end())
    }
}
