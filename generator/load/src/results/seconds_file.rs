//! `--seconds-file`: each second's figures, for whoever watches a long run.

use std::fs::File;
use std::io::{self, Write};
use std::path::Path;
use std::sync::mpsc::{RecvTimeoutError, Sender, channel};
use std::thread::Scope;
use std::time::Duration;

use super::seconds::Series;

/// Seldom, since this thread may have to borrow a worker's core, and out of step with the seconds.
const WRITE_EVERY: Duration = Duration::from_millis(1010);

pub struct SecondsFile(File);

impl SecondsFile {
    /// It is added to, since each step of a capacity search opens it again.
    pub fn open(path: Option<&Path>) -> io::Result<Option<Self>> {
        let Some(path) = path else {
            return Ok(None);
        };
        match File::options().create(true).append(true).open(path) {
            Ok(file) => Ok(Some(Self(file))),
            Err(cause) => Err(io::Error::other(format!(
                "cannot open --seconds-file {}: {cause}",
                path.display()
            ))),
        }
    }

    /// Writes the seconds that are over, until the returned sender is dropped.
    pub fn follow<'scope>(
        mut self,
        scope: &'scope Scope<'scope, '_>,
        sides: &'scope [Series],
    ) -> Sender<()> {
        let (running, ended) = channel();
        scope.spawn(move || {
            let mut next = vec![0; sides.len()];
            loop {
                let last = ended.recv_timeout(WRITE_EVERY) != Err(RecvTimeoutError::Timeout);
                let mut lines = String::new();
                for (side, series) in sides.iter().enumerate() {
                    for second in series.since(next[side]) {
                        let mut line = second.json();
                        line["side"] = side.into();
                        lines += &format!("{line}\n");
                        next[side] = second.index + 1;
                    }
                }
                // A full disk is no reason to stop measuring.
                let _ = self.0.write_all(lines.as_bytes());
                if last {
                    return;
                }
            }
        });
        running
    }
}
