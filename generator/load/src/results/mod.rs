//! What a run measured.

pub mod counters;
pub mod histogram;
pub mod samples;
pub mod seconds;
pub mod stats;
pub mod traces;

use tailwatch_common::clock::Nanos;

use counters::Predicate;
use stats::Stats;

pub struct Results {
    /// When the warm-up began, on the wall clock.
    pub started: Nanos,
    pub interrupted: bool,
    /// The failure predicate that ended the run.
    pub failure: Option<Predicate>,
    pub sides: Vec<SideResults>,
    pub problems: Vec<Problem>,
}

pub struct SideResults {
    pub url: String,
    pub total: Stats,
    pub workers: Vec<Stats>,
    pub seconds: Vec<seconds::Second>,
    pub sections: Vec<Section>,
}

/// Stats that only one kind of load has.
pub struct Section {
    pub name: &'static str,
    /// For the `tailwatch` format.
    pub json: serde_json::Value,
    /// Lines for the `human` format.
    pub text: Vec<String>,
}

impl SideResults {
    pub fn new(url: &str, workers: Vec<Stats>, seconds: Vec<seconds::Second>) -> Self {
        Self {
            url: url.into(),
            total: Stats::total(&workers),
            workers,
            seconds,
            sections: Vec::new(),
        }
    }

    /// Empty with a single worker, whose stats would only repeat the total.
    pub fn workers_if_several(&self) -> &[Stats] {
        if self.workers.len() > 1 {
            &self.workers
        } else {
            &[]
        }
    }
}

impl Results {
    pub fn valid(&self) -> bool {
        !self.problems.iter().any(|problem| problem.invalidates)
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum Blame {
    Generator,
    Target,
}

pub struct Problem {
    pub code: &'static str,
    pub blame: Blame,
    pub invalidates: bool,
    pub side: usize,
    pub message: String,
}

impl Problem {
    /// A problem that leaves the results valid. It is about the first side.
    pub fn warning(code: &'static str, blame: Blame, message: String) -> Self {
        Self {
            code,
            blame,
            invalidates: false,
            side: 0,
            message,
        }
    }
}
