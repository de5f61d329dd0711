//! Loads made of connections rather than requests.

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

pub fn run(_: &Settings) -> Result<Results, String> {
    Err("loads of connections are not supported".into())
}
