//! When requests are due, and which. Nothing here reads a clock.
//!
//! Each side of a run has its *own time*, which starts at zero with the warm-up and passes only
//! while that side has the load. A schedule is in own time; a timeline maps it to elapsed time.

mod picker;
mod schedule;
mod timeline;

pub use picker::Picker;
pub use schedule::{Arrival, Plan, Schedule, Stage, random_for};
pub use timeline::{Slice, Timeline};
