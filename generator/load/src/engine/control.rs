//! `--control`: rates come in on standard input, and each second's figures go to standard error.

use std::io::{BufRead, Read, Write, stderr, stdin};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::mpsc::{RecvTimeoutError, Sender, channel};
use std::thread::{self, Scope};
use std::time::Duration;

use serde::Deserialize;
use serde_json::{Value, json};

use crate::clock;
use crate::config::settings::{MOST_JITTERED, Settings};
use crate::config::units::HIGHEST_RATE;
use crate::net::system;
use crate::results::seconds::Series;

const LONGEST_LINE: u64 = 4096;
const LOOK_EVERY: Duration = Duration::from_millis(100);

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "an object with rps")]
struct Command {
    rps: f64,
}

/// Follows the latest rate that was asked for. Each worker has a clone.
#[derive(Clone)]
pub struct Dial {
    bits: Arc<AtomicU64>,
    seen: u64,
}

impl Dial {
    /// Signals must be caught already, since the end of the input raises one.
    pub fn listen(settings: &Settings) -> Self {
        let seen = f64::NAN.to_bits();
        let bits = Arc::new(AtomicU64::new(seen));
        let highest = (settings.plan.as_ref())
            .filter(|_| !settings.flags.feed.timed())
            .map(|plan| HIGHEST_RATE.min(MOST_JITTERED / clock::seconds(plan.jitter)));
        let rate = Arc::clone(&bits);
        // Never joined, since nothing can interrupt its read.
        thread::spawn(move || {
            while let Some(line) = next_line() {
                match parse(&line, highest) {
                    _ if matches!(&line[..], b"\n" | b"\r\n") => {}
                    Ok(asked) => {
                        rate.store(asked.to_bits(), Relaxed);
                        system::wake_workers();
                    }
                    Err(cause) => say(&json!({"error": cause})),
                }
            }
            // A second signal would end the process without its results.
            if !system::interrupted() {
                // SAFETY: raising a signal touches no memory.
                unsafe { libc::raise(libc::SIGTERM) };
            }
        });
        Self { bits, seen }
    }

    /// The rate, if it has changed since the last call.
    pub fn turned(&mut self) -> Option<f64> {
        let bits = self.bits.load(Relaxed);
        (std::mem::replace(&mut self.seen, bits) != bits).then_some(f64::from_bits(bits))
    }
}

/// A line that is too long is cut just past the limit.
fn next_line() -> Option<Vec<u8>> {
    let (mut input, mut line) = (stdin().lock(), Vec::new());
    input
        .by_ref()
        .take(LONGEST_LINE + 1)
        .read_until(b'\n', &mut line)
        .ok()?;
    if line.len() as u64 > LONGEST_LINE && !line.ends_with(b"\n") {
        input.skip_until(b'\n').ok()?;
    }
    Some(line).filter(|line| !line.is_empty())
}

/// `highest` is None for a load that has no rate.
fn parse(line: &[u8], highest: Option<f64>) -> Result<f64, String> {
    if line.len() as u64 > LONGEST_LINE {
        return Err("a control line is over the limit of 4 KiB".into());
    }
    let Command { rps } =
        serde_json::from_slice(line).map_err(|cause| format!("bad control line: {cause}"))?;
    match highest {
        None => Err("--rps max and a timed replay have no rate to change".into()),
        Some(highest) if (0.0..=highest).contains(&rps) => Ok(rps.abs()),
        Some(highest) => Err(format!("rps must be from 0 to {highest:.0}")),
    }
}

fn say(line: &Value) {
    // A listener that has gone away is no reason to stop measuring.
    let _ = stderr().write_all(format!("{line}\n").as_bytes());
}

/// Reports each second once it is over, until the returned sender is dropped.
pub fn report<'scope>(scope: &'scope Scope<'scope, '_>, sides: &'scope [Series]) -> Sender<()> {
    let (running, ended) = channel();
    scope.spawn(move || {
        let mut next = vec![0; sides.len()];
        loop {
            let last = ended.recv_timeout(LOOK_EVERY) != Err(RecvTimeoutError::Timeout);
            for (side, series) in sides.iter().enumerate() {
                for second in series.since(next[side]) {
                    let mut line = second.json();
                    if sides.len() > 1 {
                        line["side"] = side.into();
                    }
                    say(&line);
                    next[side] = second.index + 1;
                }
            }
            if last {
                return;
            }
        }
    });
    running
}
