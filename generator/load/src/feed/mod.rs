//! Requests that come from a file or a service, read away from the measuring loop.

use std::sync::mpsc::Receiver;

use crate::clock::Nanos;

#[derive(clap::Args, Clone, Debug)]
#[group(skip)]
pub struct Options {}

impl Options {
    pub fn wanted(&self) -> bool {
        false
    }
}

/// A request that is safe to encode. What it leaves out comes from the flags and the URL.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Fed {
    /// When it is due, from the start of the warm-up, scaled and never decreasing.
    pub at: Nanos,
    pub name: Option<String>,
    pub method: Option<String>,
    pub path: Option<String>,
    pub headers: Vec<(String, String)>,
    pub body: Option<Vec<u8>>,
    pub expected_status: Option<u16>,
}

pub struct Feed {
    /// Bounded, and closed after the last request or an error.
    pub requests: Receiver<Result<Fed, String>>,
    /// Whether `Fed::at` paces the load, rather than `--rps`.
    pub timed: bool,
}

/// One worker's share of the requests. Each side opens its own.
pub fn open(_: &Options, _worker: usize, _workers: usize) -> Result<Option<Feed>, String> {
    Ok(None)
}
