//! Turns what happened to each request into figures.

use super::connection::Scratch;
use crate::clock::{Nanos, SECOND};
use crate::pacing::Timeline;
use crate::protocol::{Ending, Flight, Outcome};
use crate::results::counters::Counter;
use crate::results::figures::{Figures, Timing};
use crate::results::seconds::{Series, Tally};

pub struct Ledger<'a> {
    pub figures: Figures,
    /// Reported by connections, and not yet entered.
    pub outcomes: Vec<Outcome>,
    pub in_window: bool,
    series: &'a Series,
    worker: usize,
    timeline: Timeline,
    tally: Tally,
    next_second: Nanos,
}

impl<'a> Ledger<'a> {
    pub fn new(series: &'a Series, worker: usize, timeline: Timeline) -> Self {
        Self {
            figures: Figures::with_room(),
            outcomes: Vec::new(),
            in_window: false,
            series,
            worker,
            timeline,
            tally: Tally::default(),
            next_second: timeline.warmup + SECOND,
        }
    }

    pub fn scratch(&mut self) -> Scratch<'_> {
        let Self {
            figures,
            outcomes,
            in_window,
            ..
        } = self;
        Scratch {
            figures,
            outcomes,
            in_window: *in_window,
        }
    }

    /// Starts a new second when it is time. The drain belongs to the last one.
    pub fn keep_time(&mut self, own: Nanos) {
        while own >= self.next_second && self.next_second < self.timeline.own_end() {
            let next = self.tally.index + 1;
            self.series.hand_in(self.worker, &mut self.tally, next);
            self.next_second += SECOND;
        }
    }

    /// `lateness` is the generator's share of the wait; there is none without a schedule.
    pub fn sent(&mut self, flight: &Flight, lateness: Option<Nanos>) {
        if !flight.measured {
            return;
        }
        self.figures.counters[Counter::Requests] += 1;
        if flight.resent {
            self.figures.counters[Counter::Retries] += 1;
            return;
        }
        self.figures.record(Timing::Queue, flight.queued);
        if let Some(lateness) = lateness {
            self.figures.record(Timing::Lateness, lateness);
            if flight.waited > lateness {
                self.figures
                    .record(Timing::Blocking, flight.waited - lateness);
            }
        }
    }

    /// The server never processed it, so it counts as not sent yet.
    pub fn taken_back(&mut self, flight: &Flight) {
        self.figures.counters[Counter::Requests] -= u64::from(flight.measured);
    }

    pub fn ended(&mut self, &Outcome { flight, ending, at }: &Outcome) {
        if !flight.measured {
            return;
        }
        let figures = &mut self.figures;
        let latency = at.saturating_sub(flight.sent);
        match ending {
            Ending::Replied(reply) => {
                figures.record_reply(&reply, &flight, latency);
                self.tally.completed += 1;
                self.tally.errors += u64::from(reply.status >= 400);
            }
            Ending::TimedOut => {
                figures.record_latency(&flight, latency);
                figures.counts.timed_out += 1;
                figures.counters[Counter::Timeouts] += 1;
                self.tally.errors += 1;
            }
            Ending::Unfinished => {
                figures.record_latency(&flight, latency);
                figures.counts.unfinished += 1;
                self.tally.errors += 1;
            }
            Ending::Reset(cause) => return self.failed(cause),
            Ending::Refused { .. } => return self.failed("the server kept refusing the stream"),
        }

        figures.record(Timing::ScheduledToResponse, flight.waited + latency);
        self.tally.latency.saturating_record(latency);
    }

    /// A failure has no latency: a fast one would flatter the target.
    fn failed(&mut self, cause: &str) {
        self.figures.counts.failed += 1;
        self.figures.counters[Counter::StreamResets] += 1;
        self.tally.errors += 1;
        if !cause.is_empty() {
            self.figures.note_error(cause);
        }
    }

    pub fn close(mut self, own_end: Nanos) -> Figures {
        self.series.hand_in(self.worker, &mut self.tally, u64::MAX);
        self.figures.finish();
        self.figures.duration = own_end.saturating_sub(self.timeline.warmup);
        self.figures
    }
}
