//! When requests are due. Nothing here reads a clock.
//!
//! Each side of a run has its *own time*, which starts at zero with the warm-up and passes only
//! while that side has the load. A schedule is in own time; a timeline maps it to elapsed time.

mod schedule;
mod timeline;

pub use schedule::{Arrival, Plan, Schedule, Stage};
pub use timeline::{Slice, Timeline};
