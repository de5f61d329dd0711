//! What a run measured.

pub mod counters;
pub mod figures;
pub mod samples;
pub mod seconds;
pub mod seconds_file;
pub mod validity;

use crate::clock::Nanos;
use counters::Predicate;
use figures::Figures;

pub struct Results {
    /// When the warm-up began, on the wall clock.
    pub started: Nanos,
    pub interrupted: bool,
    /// The failure predicate that ended the run.
    pub failure: Option<Predicate>,
    pub sides: Vec<SideResults>,
    pub problems: Vec<validity::Problem>,
}

pub struct SideResults {
    pub url: String,
    pub total: Figures,
    pub workers: Vec<Figures>,
    pub seconds: Vec<seconds::Second>,
    pub sections: Vec<Section>,
}

/// Figures that only one kind of load has.
pub struct Section {
    pub name: &'static str,
    /// For the `tailwatch` format.
    pub json: serde_json::Value,
    /// Lines for the `human` format.
    pub text: Vec<String>,
}

impl Results {
    pub fn valid(&self) -> bool {
        !self.problems.iter().any(|problem| problem.invalidates)
    }
}
