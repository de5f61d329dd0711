//! The command line, with one file for each section of `--help`.
//!
//! To add a flag, declare it in its section and read it from `Settings::flags` where it is needed.
//! If it rules out other flags, add it to `conflicts`.

pub mod capacity;
pub mod capacity_limits;
pub mod conflicts;
pub mod connection;
pub mod connection_loads;
pub mod feed;
pub mod load;
pub mod request;
pub mod results;
pub mod service;
pub mod source_address;
pub mod tls;
pub mod tracing;
pub mod units;
mod unsupported;

use std::ffi::OsString;

use clap::error::{ContextKind, ErrorKind};
use clap::parser::ValueSource;
use clap::{CommandFactory, FromArgMatches, Parser, ValueEnum};

use units::Rate;

/// An exact and fast HTTP load generator. Rates and limits are per worker.
#[derive(Parser, Clone, Debug)]
#[command(name = "tailwatch-load", version, args_override_self = true)]
#[command(allow_negative_numbers = true)]
pub struct Flags {
    /// The target. A bare host:port means http
    pub url: Option<String>,
    #[command(flatten)]
    pub sources: source_address::SourceFlags,
    #[command(flatten)]
    pub load: load::LoadFlags,
    #[command(flatten)]
    pub connection: connection::ConnectionFlags,
    #[command(flatten)]
    pub tls: tls::TlsFlags,
    #[command(flatten)]
    pub request: request::RequestFlags,
    #[command(flatten)]
    pub results: results::ResultFlags,
    #[command(flatten)]
    pub tracing: tracing::TracingFlags,
    #[command(flatten)]
    pub connection_load: connection_loads::ConnectionLoadFlags,
    #[command(flatten)]
    pub feed: feed::FeedFlags,
    #[command(flatten)]
    pub capacity: capacity::CapacityFlags,
    #[command(flatten)]
    pub service: service::ServiceFlags,
}

/// The spelling of a choice on the command line.
pub fn spelling(choice: impl ValueEnum) -> String {
    choice
        .to_possible_value()
        .map(|value| value.get_name().to_owned())
        .unwrap_or_default()
}

impl Flags {
    /// Parses the arguments, or returns one line that says what is wrong. `--help` exits.
    pub fn read(arguments: impl Iterator<Item = OsString>) -> Result<Self, String> {
        let matches = Self::command().try_get_matches_from(arguments);
        let matches = matches.map_err(describe)?;
        let mut flags = Self::from_arg_matches(&matches).map_err(describe)?;
        flags.load.rps_given = matches.value_source("rps") == Some(ValueSource::CommandLine);
        Ok(flags)
    }

    /// Whether the run holds idle connections and sends nothing.
    pub fn is_only_idle(&self) -> bool {
        self.load.rps == Rate::PerSecond(0.0) && self.connection_load.idle_connections.is_some()
    }
}

/// Shortens clap's message to one line, without its usage text.
fn describe(error: clap::Error) -> String {
    if !error.use_stderr() {
        error.exit();
    }
    if error.kind() == ErrorKind::UnknownArgument
        && let Some(flag) = error.get(ContextKind::InvalidArg)
        && let Some(advice) = unsupported::advice(&flag.to_string())
    {
        return format!("{flag} is not supported: {advice}");
    }
    let mut text = error.to_string();
    for footer in ["\n\nUsage:", "\n\nFor more", " tip: to pass"] {
        text.truncate(text.find(footer).unwrap_or(text.len()));
    }
    let words: Vec<_> = text
        .trim_start_matches("error: ")
        .split_whitespace()
        .collect();
    words.join(" ").replace(" tip: ", "; ")
}
