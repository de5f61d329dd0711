//! The gRPC service.

use crate::config::flags::Flags;

#[derive(clap::Args, Clone, Debug)]
#[group(skip)]
pub struct Options {}

impl Options {
    pub fn wanted(&self) -> bool {
        false
    }
}

pub fn serve(_: &Flags) -> Result<(), String> {
    Err("the service is not supported".into())
}
