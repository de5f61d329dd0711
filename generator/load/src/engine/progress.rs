//! The live line on a terminal.

use std::io::{IsTerminal, Write, stderr};
use std::sync::mpsc::{RecvTimeoutError, Sender, channel};
use std::thread::Scope;
use std::time::Duration;

use super::Shared;
use crate::clock::{self, NEVER, SECOND};
use crate::config::flags::Verbosity;
use crate::config::settings::Settings;
use crate::config::units::show;

const CLEAR_LINE: &str = "\r\x1b[K";
/// Seldom, since this thread may have to borrow a worker's core.
const REFRESH: Duration = Duration::from_millis(1010);

/// Shows progress until the returned sender is dropped.
pub(super) fn start<'scope>(
    scope: &'scope Scope<'scope, '_>,
    settings: &'scope Settings,
    shared: &'scope Shared,
) -> Option<Sender<()>> {
    if !stderr().is_terminal()
        || settings.flags.control
        || settings.flags.verbosity > Verbosity::Info
    {
        return None;
    }
    let (running, ended) = channel();
    scope.spawn(move || {
        // A terminal that has gone away is no reason to stop measuring.
        let draw = |text: &str| drop(write!(stderr(), "{CLEAR_LINE}{text}"));
        loop {
            draw(&line(settings, shared));
            if ended.recv_timeout(REFRESH) != Err(RecvTimeoutError::Timeout) {
                return draw("");
            }
        }
    });
    Some(running)
}

fn line(settings: &Settings, shared: &Shared) -> String {
    let Some(elapsed) = shared
        .origin
        .get()
        .and_then(|&origin| clock::now().checked_sub(origin))
    else {
        return "starting".into();
    };
    let mut line = format!("{} s", elapsed / SECOND);
    if settings.timeline.duration < NEVER {
        line += &format!(" of {}", settings.timeline.end().div_ceil(SECOND));
    }
    for second in shared.series.iter().filter_map(|series| series.latest()) {
        let [p50, p99] = [second.p50, second.p99].map(|time| time.map_or("none".into(), show));
        line += &format!(" | {}/s p50 {p50}", second.completed);
        // Two sides must fit in 80 columns, or the line wraps and cannot be redrawn.
        if shared.series.len() == 1 {
            line += &format!(" p99 {p99}");
        }
        if second.errors > 0 {
            line += &format!(" {} errors", second.errors);
        }
    }
    line
}
