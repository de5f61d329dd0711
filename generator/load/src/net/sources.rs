//! The local addresses that connections come from.

#[derive(clap::Args, Clone, Debug)]
#[group(skip)]
pub struct Options {}
