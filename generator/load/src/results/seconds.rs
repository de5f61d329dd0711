//! Figures for each second, merged across workers while the run goes on.

use std::collections::{BTreeMap, VecDeque};
use std::sync::{Mutex, MutexGuard, PoisonError};

use super::figures::{Histogram, histogram};
use crate::clock::Nanos;

/// Older seconds are dropped, so that memory does not grow with the run.
const KEPT: usize = 3600;

#[derive(Clone, Copy)]
pub struct Second {
    pub index: u64,
    pub completed: u64,
    pub errors: u64,
    pub p50: Option<Nanos>,
    pub p99: Option<Nanos>,
}

/// A second that is still being counted.
#[derive(Clone)]
pub struct Tally {
    pub index: u64,
    pub completed: u64,
    pub errors: u64,
    pub latency: Histogram,
}

impl Default for Tally {
    fn default() -> Self {
        // Two digits keep the hand-over, which a worker does itself, to a few microseconds.
        Self {
            index: 0,
            completed: 0,
            errors: 0,
            latency: histogram(2),
        }
    }
}

impl Second {
    pub fn json(&self) -> serde_json::Value {
        serde_json::json!({
            "second": self.index,
            "completed": self.completed,
            "errors": self.errors,
            "p50_ns": self.p50,
            "p99_ns": self.p99,
        })
    }
}

impl Tally {
    fn summary(&self) -> Second {
        let at = |share| (!self.latency.is_empty()).then(|| self.latency.value_at_quantile(share));
        let Self {
            index,
            completed,
            errors,
            ..
        } = *self;
        Second {
            index,
            completed,
            errors,
            p50: at(0.5),
            p99: at(0.99),
        }
    }
}

pub struct Series(Mutex<State>);

struct State {
    /// The second that each worker has reached.
    reached: Vec<u64>,
    open: BTreeMap<u64, Tally>,
    closed: VecDeque<Second>,
}

impl Series {
    pub fn new(workers: usize) -> Self {
        let reached = vec![0; workers];
        Self(Mutex::new(State {
            reached,
            open: BTreeMap::new(),
            closed: VecDeque::new(),
        }))
    }

    /// Takes a worker's tally and starts it afresh at second `next`; `u64::MAX` is its last.
    pub fn hand_in(&self, worker: usize, tally: &mut Tally, next: u64) {
        let mut state = self.lock();
        state.reached[worker] = next;
        let everyone = state.reached.iter().copied().min().unwrap_or(next);
        if state.reached.len() == 1 {
            state.close(tally);
        } else {
            let sum = state.open.entry(tally.index).or_default();
            sum.index = tally.index;
            sum.completed += tally.completed;
            sum.errors += tally.errors;
            sum.latency
                .add(&tally.latency)
                .expect("the bounds are the same");
        }
        while let Some(oldest) = state
            .open
            .first_entry()
            .filter(|entry| *entry.key() < everyone)
        {
            let oldest = oldest.remove();
            state.close(&oldest);
        }
        (tally.index, tally.completed, tally.errors) = (next, 0, 0);
        tally.latency.reset();
    }

    pub fn latest(&self) -> Option<Second> {
        self.lock().closed.back().copied()
    }

    /// Those from second `first` on.
    pub fn since(&self, first: u64) -> Vec<Second> {
        let closed = &self.lock().closed;
        let start = closed.partition_point(|second| second.index < first);
        closed.range(start..).copied().collect()
    }

    pub fn all(&self) -> Vec<Second> {
        self.lock().closed.iter().copied().collect()
    }

    fn lock(&self) -> MutexGuard<'_, State> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl State {
    fn close(&mut self, tally: &Tally) {
        if self.closed.len() == KEPT {
            self.closed.pop_front();
        }
        self.closed.push_back(tally.summary());
    }
}
