//! Reports on a run, and takes commands for it, while it goes on.

pub mod control;
pub mod progress;
pub mod seconds_file;

use std::sync::mpsc::{RecvTimeoutError, Sender, channel};
use std::thread::Scope;
use std::time::Duration;

use serde_json::Value;

use crate::results::seconds::Series;

/// Reports are rare, since their thread may take a worker's core, and out of step with the seconds.
const REPORT_INTERVAL: Duration = Duration::from_millis(1010);

/// Keeps a reporting thread going. Dropping it makes the thread report a last time and end.
pub type Reporter = Sender<()>;

/// Calls `tick` on a new thread at each interval, and tells it whether this call is the last.
fn every<'scope>(
    scope: &'scope Scope<'scope, '_>,
    interval: Duration,
    mut tick: impl FnMut(bool) + Send + 'scope,
) -> Reporter {
    let (reporter, dropped) = channel();
    scope.spawn(move || {
        while dropped.recv_timeout(interval) == Err(RecvTimeoutError::Timeout) {
            tick(false);
        }
        tick(true);
    });
    reporter
}

/// Calls `report` with the side and the JSON of each second that has ended.
fn follow_seconds<'scope>(
    scope: &'scope Scope<'scope, '_>,
    interval: Duration,
    sides: &'scope [Series],
    mut report: impl FnMut(usize, Value) + Send + 'scope,
) -> Reporter {
    let mut next = vec![0; sides.len()];
    every(scope, interval, move |_| {
        for (side, series) in sides.iter().enumerate() {
            for second in series.since(next[side]) {
                report(side, second.json());
                next[side] = second.index + 1;
            }
        }
    })
}
