//! Hands requests from a reading thread to a worker.
//!
//! A full queue is polled rather than waited on, so taking a request never costs the worker the
//! system call that would wake the reader.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::mpsc::{self, Receiver, RecvError, RecvTimeoutError, TryRecvError};
use std::thread;
use std::time::Duration;

use super::{Fed, Stop};

const MOST_BYTES: usize = 32 << 20;
/// Workers open their feeds in turn, so waiting for every queue to fill would delay the start.
const ENOUGH_TO_BEGIN: usize = 1024;
pub const PAUSE_WHEN_FULL: Duration = Duration::from_millis(2);

type Item = Result<Fed, String>;

#[derive(Default)]
struct Level {
    requests: AtomicUsize,
    bytes: AtomicUsize,
}

/// The worker's end. Dropping it ends the reading thread.
pub struct Queue {
    items: Receiver<Item>,
    level: Arc<Level>,
}

impl Queue {
    pub fn try_recv(&self) -> Result<Item, TryRecvError> {
        self.items.try_recv().inspect(|item| self.release(item))
    }

    pub fn recv(&self) -> Result<Item, RecvError> {
        self.items.recv().inspect(|item| self.release(item))
    }

    pub fn recv_timeout(&self, timeout: Duration) -> Result<Item, RecvTimeoutError> {
        let item = self.items.recv_timeout(timeout);
        item.inspect(|item| self.release(item))
    }

    fn release(&self, item: &Item) {
        if let Ok(request) = item {
            self.level.requests.fetch_sub(1, Relaxed);
            self.level.bytes.fetch_sub(request.weight(), Relaxed);
        }
    }
}

/// The reader's end.
pub struct Outbox {
    items: mpsc::SyncSender<Item>,
    level: Arc<Level>,
    depth: usize,
    /// Held until enough is queued for the load to begin.
    priming: Option<mpsc::Sender<String>>,
}

impl Outbox {
    pub fn let_load_begin(&mut self) {
        self.priming = None;
    }

    pub fn is_full(&mut self) -> Result<bool, Stop> {
        if Arc::strong_count(&self.level) == 1 {
            return Err(Stop::Enough);
        }
        let queued = self.level.requests.load(Relaxed);
        let full = queued >= self.depth || self.level.bytes.load(Relaxed) >= MOST_BYTES;
        if full || queued >= ENOUGH_TO_BEGIN {
            self.let_load_begin();
        }
        Ok(full)
    }

    /// Waits for room.
    pub fn push(&mut self, request: Fed) -> Result<(), Stop> {
        while self.is_full()? {
            thread::sleep(PAUSE_WHEN_FULL);
        }
        self.level.requests.fetch_add(1, Relaxed);
        self.level.bytes.fetch_add(request.weight(), Relaxed);
        self.items.send(Ok(request)).map_err(|_| Stop::Enough)
    }

    fn fail(self, cause: String) {
        // If nobody is listening, the run is over.
        match self.priming {
            Some(opener) => drop(opener.send(cause)),
            None => drop(self.items.send(Err(cause))),
        }
    }
}

/// Runs `read` on its own thread, and returns once it has queued enough, ended or failed.
pub fn fill(
    depth: usize,
    read: impl FnOnce(&mut Outbox) -> Result<(), Stop> + Send + 'static,
) -> Result<Queue, String> {
    // The extra place is for an error.
    let (sender, items) = mpsc::sync_channel(depth + 1);
    let (priming, early_failure) = mpsc::channel();
    let level = Arc::<Level>::default();
    let mut outbox = Outbox {
        items: sender,
        level: level.clone(),
        depth,
        priming: Some(priming),
    };
    let reader = thread::Builder::new().name("feed".into()).spawn(move || {
        if let Err(Stop::Bad(cause)) = read(&mut outbox) {
            outbox.fail(cause);
        }
    });
    reader.map_err(|cause| format!("cannot start a thread to read requests: {cause}"))?;
    match early_failure.recv() {
        Ok(cause) => Err(cause),
        Err(RecvError) => Ok(Queue { items, level }),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn queued(depth: usize, body_size: usize) -> usize {
        let request = Fed {
            body: Some(vec![0; body_size]),
            ..Fed::default()
        };
        let endless = move |outbox: &mut Outbox| loop {
            outbox.push(request.clone())?;
        };
        fill(depth, endless).unwrap().level.requests.load(Relaxed)
    }

    #[test]
    fn reading_ahead_is_bounded_in_number_and_in_bytes() {
        assert_eq!(queued(100, 0), 100);
        assert_eq!(queued(100, MOST_BYTES / 4), 4);
    }
}
