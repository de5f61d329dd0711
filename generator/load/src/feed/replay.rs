//! Streams a recording's requests to a worker.

use std::path::{Path, PathBuf};

use super::file::{Entry, Recording};
use super::queue::{self, Queue};
use super::timing::{Emit, Timing};
use super::{Format, Options, Share, Stop};

/// Checking all of a large file would hold up the start for minutes.
const CHECKED_BYTES: u64 = 16 << 20;
/// Lasts while the reader parses a busy second of a log, of which it can emit nothing until done.
const QUEUE_DEPTH: usize = 16_384;

pub struct Replay {
    path: PathBuf,
    format: Option<Format>,
    /// None when the file's times are ignored.
    speed: Option<f64>,
    repeats: bool,
}

impl Replay {
    pub fn new(path: &Path, options: &Options) -> Self {
        Self {
            path: path.into(),
            format: options.replay_format,
            speed: options.timed().then(|| options.replay_speed.unwrap_or(1.0)),
            repeats: options.replay_loop,
        }
    }

    /// Finds faults in the start of the file before any load is sent. May return a warning.
    pub fn check(&self) -> Result<Option<String>, String> {
        let (mut entries, mut skipped) = (0u64, 0u64);
        let mut dealer = Dealer::new(self.speed, None);
        let outcome = self.open().and_then(|recording| {
            let progress = recording.progress.clone();
            recording.read(&mut |entry| {
                entries += 1;
                match entry {
                    Some(entry) => dealer.deal(entry, &mut |_| Ok(()))?,
                    None => skipped += 1,
                }
                match progress.get() {
                    ..CHECKED_BYTES => Ok(()),
                    _ => Err(Stop::Enough),
                }
            })
        });
        let which = match outcome.map_err(|stop| self.name_file(stop)) {
            Ok(()) => "its",
            Err(Stop::Enough) => "its first",
            Err(Stop::Bad(cause)) => return Err(cause),
        };
        Ok((skipped > 0).then(|| {
            let path = &self.path;
            format!("{path:?}: skipping {skipped} of {which} {entries} entries, which hold no request that can be sent")
        }))
    }

    pub fn start(self, share: Share) -> Result<Queue, String> {
        queue::fill(QUEUE_DEPTH, move |outbox| {
            let outcome = self.play(share, &mut |request| outbox.push(request));
            outcome.map_err(|stop| self.name_file(stop))
        })
    }

    fn play(&self, share: Share, emit: Emit) -> Result<(), Stop> {
        let mut dealer = Dealer::new(self.speed, Some(share));
        loop {
            let before = dealer.position;
            let mut sink =
                |entry: Option<Entry>| entry.map_or(Ok(()), |entry| dealer.deal(entry, emit));
            self.open()?.read(&mut sink)?;
            if dealer.position == before {
                return Err("it holds no request that can be sent".into());
            }
            if let Some(timing) = &mut dealer.timing {
                timing.end_pass(emit)?;
            }
            if !self.repeats {
                return Ok(());
            }
        }
    }

    fn open(&self) -> Result<Recording, Stop> {
        Ok(Recording::open(&self.path, self.format)?)
    }

    fn name_file(&self, stop: Stop) -> Stop {
        stop.at(format_args!("cannot replay {:?}", self.path))
    }
}

/// Picks one worker's entries.
struct Dealer {
    timing: Option<Timing>,
    share: Option<Share>,
    /// Carries on through repeats, so that a file shorter than the workers is still shared evenly.
    position: u64,
}

impl Dealer {
    fn new(speed: Option<f64>, share: Option<Share>) -> Self {
        Self {
            timing: speed.map(Timing::new),
            share,
            position: 0,
        }
    }

    fn deal(&mut self, entry: Entry, emit: Emit) -> Result<(), Stop> {
        let ours = self
            .share
            .is_some_and(|share| share.includes(self.position));
        self.position += 1;
        match (&mut self.timing, entry.stamp) {
            (Some(timing), Some(stamp)) => timing.add(stamp, entry.request, ours, emit),
            (Some(_), None) => Err("it has no time: give it one, or add --replay-untimed".into()),
            (None, _) if ours => emit(entry.request),
            (None, _) => Ok(()),
        }
    }
}
