//! Loads made of connections rather than requests: TLS handshakes, and connections held idle.

mod checks;
mod handshaker;
mod handshakes;
mod holder;
mod idle;
mod link;
mod links;
mod memory;

use clap::value_parser;

use crate::clock::{self, NEVER, Nanos};
use crate::config::flags::Protocol;
use crate::config::settings::Settings;
use crate::config::target::Endpoint;
use crate::config::units::{self, Rate};
use crate::engine;
use crate::results::Results;

#[derive(clap::Args, Clone, Debug)]
#[group(skip)]
pub struct Options {
    /// Make TLS handshakes in place of requests: --rps a second, --connections at once
    #[arg(long, conflicts_with = "versus", help_heading = "Connection loads")]
    pub handshakes: bool,
    /// Hold this many silent connections beside the load, or alone with --rps 0
    #[arg(long, value_name = "N", value_parser = value_parser!(u32).range(1..=10_000_000))]
    #[arg(conflicts_with = "versus", help_heading = "Connection loads")]
    pub idle_connections: Option<u32>,
    /// Idle connections opened a second, from the start of the warm-up
    #[arg(long, value_name = "RATE", default_value = "2000", value_parser = opening_rate)]
    #[arg(requires = "idle_connections", help_heading = "Connection loads")]
    pub idle_rate: f64,
    /// Hold the idle connections this long past the window
    #[arg(long, value_name = "DURATION", default_value = "0", value_parser = units::duration)]
    #[arg(requires = "idle_connections", help_heading = "Connection loads")]
    pub idle_linger: Nanos,
    /// Report the memory that this process and its descendants take for each idle connection
    #[arg(long, value_name = "PID", requires = "idle_connections")]
    #[arg(help_heading = "Connection loads")]
    pub target_pid: Option<u32>,
}

impl Options {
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

/// Runs any load, whether of connections, of requests or of both.
pub fn run(settings: &Settings) -> Result<Results, String> {
    checks::flags(settings)?;
    let options = &settings.flags.connection_load;
    let active = || {
        if options.handshakes {
            handshakes::run(settings).map_err(|cause| format!("cannot start: {cause}"))
        } else {
            engine::run(settings).map_err(|cause| cause.to_string())
        }
    };
    match options.idle_connections {
        None => active(),
        Some(count) => idle::run(
            settings,
            count as usize,
            (!is_only_idle(settings)).then_some(active),
        ),
    }
}

fn is_only_idle(settings: &Settings) -> bool {
    settings.flags.rps == Rate::PerSecond(0.0)
}

/// Those of one protocol that runs over TCP. A mix may have several, or none.
fn endpoints(settings: &Settings) -> &[Endpoint] {
    let mut groups = settings.targets[0].by_protocol();
    groups
        .find(|group| group[0].protocol != Protocol::Http3)
        .unwrap_or_default()
}

/// When the warm-up begins, for workers that are ready at `soonest`.
fn origin(settings: &Settings, soonest: Nanos) -> Nanos {
    let asked = settings.flags.start_at;
    let asked = asked.map_or(0, |instant| clock::from_unix(instant.min(1 << 63)));
    asked.clamp(soonest, NEVER)
}
