//! Flags for loads of TLS handshakes and of idle connections.

use clap::value_parser;
use tailwatch_common::clock::Nanos;
use tailwatch_common::duration;

use super::units::{self, Rate};

#[derive(clap::Args, Clone, Debug)]
#[group(skip)]
#[command(next_help_heading = "Connection loads")]
pub struct ConnectionLoadFlags {
    /// Make TLS handshakes in place of requests: --rps a second, --connections at once
    #[arg(long, conflicts_with = "versus")]
    pub handshakes: bool,
    /// Keep this many idle connections open during the load, or with no load if --rps is 0
    #[arg(long, value_name = "N", value_parser = value_parser!(u32).range(1..=10_000_000))]
    #[arg(conflicts_with = "versus")]
    pub idle_connections: Option<u32>,
    /// Idle connections opened a second, from the start of the warm-up
    #[arg(long, value_name = "RATE", default_value = "2000", value_parser = opening_rate)]
    #[arg(requires = "idle_connections")]
    pub idle_rate: f64,
    /// Keep the idle connections open for this long after the measurement ends
    #[arg(long, value_name = "DURATION", default_value = "0", value_parser = duration::parse)]
    #[arg(requires = "idle_connections")]
    pub idle_linger: Nanos,
    /// Report the memory that this process and its descendants take for each idle connection
    #[arg(long, value_name = "PID", requires = "idle_connections")]
    pub target_pid: Option<u32>,
}

impl ConnectionLoadFlags {
    pub fn wanted(&self) -> bool {
        self.handshakes || self.idle_connections.is_some()
    }
}

fn opening_rate(text: &str) -> Result<f64, String> {
    match units::rate(text) {
        Ok(Rate::PerSecond(rate)) if rate >= 0.001 => Ok(rate),
        _ => Err("expected connections a second, such as 500 or 10k".into()),
    }
}
