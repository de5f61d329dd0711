//! The highest rate that meets a limit.

use crate::config::flags::Flags;
use crate::config::settings::Settings;
use crate::results::Results;

#[derive(clap::Args, Clone, Debug)]
#[group(skip)]
pub struct Options {}

impl Options {
    pub fn wanted(&self) -> bool {
        false
    }
}

/// Returns the step whose figures are printed.
pub fn run(_: Flags) -> Result<(Settings, Results), String> {
    Err("a search for capacity is not supported".into())
}
