//! When requests are due, and which. Nothing here reads a clock.
//!
//! Each side of a run has its own *side time*, which starts at zero with the warm-up and passes
//! only while that side has the load. A schedule is in side time, and a timeline maps it to elapsed
//! time.

mod picker;
mod schedule;
mod timeline;

pub use picker::WeightedPicker;
pub use schedule::{ArrivalProcess, Plan, Schedule, Stage, random_for};
pub use timeline::{Slice, Timeline};
