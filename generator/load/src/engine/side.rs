//! One target's load in one worker: releases requests when they are due and there is room.

use std::collections::VecDeque;

use super::backlog::Backlog;
use super::ledger::Ledger;
use super::pool::{Pool, Turn};
use super::stopwatch::Stopwatch;
use crate::clock::{self, NEVER, Nanos};
use crate::config::settings::Settings;
use crate::net::{Event, Poller};
use crate::pacing::Schedule;
use crate::protocol::{Ending, Flight, Outgoing};
use crate::results::counters::{Counter, Predicate};
use crate::results::figures::{Figures, Timing};
use crate::results::seconds::Series;

/// A stream that is refused more often than this has failed.
const MOST_REFUSALS: u8 = 10;

pub struct Side<'a> {
    pub pool: Pool<'a>,
    pub ledger: Ledger<'a>,
    settings: &'a Settings,
    index: usize,
    /// None when flat out.
    schedule: Option<Schedule<'a>>,
    /// Off before the run and after it, when only `pending` is sent.
    admitting: bool,
    /// Requests waiting for a connection to open, or to be sent again, each with when it began
    /// to. The rest of a closed loop's backlog stays in the schedule, where it takes no memory.
    pending: VecDeque<(Flight, Nanos)>,
    active: usize,
    /// When a limit other than the connections' last stopped holding requests back.
    unblocked: Nanos,
    backlog: Backlog,
    typical_latency: Nanos,
    /// The own time up to which requests were last released.
    horizon: Nanos,
}

impl<'a> Side<'a> {
    pub fn new(
        settings: &'a Settings,
        poller: &'a Poller,
        series: &'a Series,
        worker: usize,
        index: usize,
    ) -> Self {
        let seed = settings.flags.arrival_seed.unwrap_or(settings.seed);
        let schedule = |plan| Schedule::new(plan, worker, settings.workers, seed);
        Self {
            pool: Pool::new(settings, poller, worker, index, settings.protocol),
            ledger: Ledger::new(series, worker, settings.timeline),
            settings,
            index,
            schedule: settings.plan.as_ref().map(schedule),
            admitting: false,
            pending: VecDeque::new(),
            active: 0,
            unblocked: 0,
            backlog: Backlog::default(),
            typical_latency: 0,
            horizon: 0,
        }
    }

    pub fn begin(&mut self) {
        self.admitting = true;
    }

    pub fn send_one_unmeasured(&mut self) {
        self.pending.push_back((Flight::default(), 0));
    }

    pub fn is_active(&self) -> bool {
        self.active > 0
    }

    pub fn is_busy(&self) -> bool {
        self.active > 0 || !self.pending.is_empty()
    }

    /// The own time at which the next request falls due, unless one is already waiting for room.
    pub fn next_due(&self) -> Nanos {
        let due = self.scheduled();
        if due > self.horizon || self.settings.flags.open_loop {
            due
        } else {
            NEVER
        }
    }

    /// Whether requests are overdue only because the generator was held up.
    pub fn is_catching_up(&self, own: Nanos) -> bool {
        own.checked_sub(self.scheduled())
            .is_some_and(|waited| self.backlog.explains(waited))
    }

    pub fn fired(&self, predicates: &[Predicate]) -> Option<Predicate> {
        predicates
            .iter()
            .find(|predicate| predicate.fires(&self.ledger.figures.counters))
            .copied()
    }

    fn scheduled(&self) -> Nanos {
        self.schedule
            .as_ref()
            .filter(|_| self.admitting)
            .map_or(NEVER, Schedule::due)
    }

    fn take_scheduled(&mut self) -> Flight {
        let due = self.scheduled();
        self.schedule.as_mut().map(Schedule::advance);
        self.flight(due)
    }

    fn flight(&self, due: Nanos) -> Flight {
        Flight {
            due,
            measured: due >= self.settings.timeline.warmup,
            ..Flight::default()
        }
    }

    /// Sends what is due, and queues or drops what cannot go. Returns whether anything was sent.
    /// The sockets were last looked at when `polled`.
    pub fn release(&mut self, now: Nanos, polled: Nanos, watch: &Stopwatch) -> bool {
        self.horizon = watch.own_time(self.index, now);
        self.ledger.in_window = watch.in_window(now);
        let flat_out = self.admitting && self.schedule.is_none() && now < watch.end();
        let last_call = self.last_call(now, watch);
        let (mut sent, mut instant) = (false, now);
        while (flat_out || !self.pending.is_empty() || self.scheduled() <= self.horizon)
            && self.active < self.settings.limits.active
            && let Some(turn) = self.pool.next_turn()
        {
            if instant >= last_call
                || self
                    .fired(&self.settings.flags.termination_predicate)
                    .is_some()
            {
                if last_call < watch.slice_end() {
                    self.unblocked = watch.slice_end();
                }
                self.pool.flush(instant, &mut self.ledger.scratch());
                return sent;
            }
            // HTTP/2 requests that share a write share its time.
            if !(sent && self.pool.protocol.has_streams()) {
                instant = clock::now();
            }
            self.send_next(instant, turn, watch);
            sent = true;
        }
        self.pool.flush(instant, &mut self.ledger.scratch());
        self.settle(now);
        self.make_room(now, watch.own_time(self.index, polled), flat_out);
        self.ledger.keep_time(self.horizon);
        sent
    }

    /// When this slice's sending must stop. A side that keeps every connection busy stops early,
    /// so that the target is not still working for it in the other side's time.
    fn last_call(&self, now: Nanos, watch: &Stopwatch) -> Nanos {
        let Some(slice) = self.settings.timeline.slice else {
            return NEVER;
        };
        if !self.admitting || now >= watch.end() {
            return NEVER;
        }
        let margin = self.typical_latency.min(slice / 2);
        let saturated = self.schedule.is_none() || self.scheduled() + slice < self.horizon;
        watch.slice_end() - if saturated { margin } else { 0 }
    }

    fn send_next(&mut self, now: Nanos, turn: Turn, watch: &Stopwatch) {
        let own = watch.own_time(self.index, now);
        let mut flight = match self.pending.pop_front() {
            Some((flight, since)) => Flight {
                queued: own.saturating_sub(since),
                ..flight
            },
            None if self.schedule.is_some() => self.take_scheduled(),
            None => self.flight(own),
        };
        (flight.sent, flight.waited) = (now, own.saturating_sub(flight.due));
        self.active += 1;
        let request = Outgoing::Prepared(&self.settings.requests[self.index][turn.endpoint]);
        self.pool.send(flight, request, &mut self.ledger.scratch());
        let lateness = self.schedule.is_some().then(|| {
            let free = watch.own_time(self.index, turn.free_since.max(self.unblocked));
            self.backlog.lateness(flight.due, free, own)
        });
        self.ledger.sent(&flight, lateness);
    }

    /// Opens connections for the requests that are waiting, and drops those that may not wait.
    /// Only a request due by own time `seen` is known to have found no room.
    fn make_room(&mut self, now: Nanos, seen: Nanos, flat_out: bool) {
        let Settings { limits, flags, .. } = self.settings;
        if self.pool.is_down() {
            let dropped = self
                .pending
                .drain(..)
                .filter(|(flight, _)| flight.measured)
                .count();
            self.drop_unsent(dropped as u64, false);
        }
        while self.admitting && self.pool.size() < limits.kept_connections && self.open(now) {}
        let spare = limits.active - self.active;
        let wanted = if flat_out {
            spare
        } else {
            self.pending.len().min(spare)
        };
        while self.expected_room() < wanted && self.open(now) {}
        while self.scheduled() <= self.horizon {
            let has_place = self.pending.len() < self.expected_room().min(spare)
                || (self.pending.len() < spare && self.open(now));
            let queue = self.expected_room().min(spare) + flags.max_pending_requests as usize;
            let unreachable = self.pool.is_down();
            let overflows = self.scheduled() <= seen && !self.is_catching_up(self.horizon);
            if has_place || (flags.open_loop && self.pending.len() < queue) {
                let flight = self.take_scheduled();
                self.ledger.figures.counters[Counter::Pending] += u64::from(flight.measured);
                self.pending.push_back((flight, self.horizon));
            } else if unreachable || (flags.open_loop && overflows) {
                let counted = u64::from(self.take_scheduled().measured);
                self.drop_unsent(counted, !unreachable);
            } else {
                break;
            }
        }
    }

    fn open(&mut self, now: Nanos) -> bool {
        self.pool.open(now, &mut self.ledger.figures)
    }

    /// How many requests the connections now opening will take.
    fn expected_room(&self) -> usize {
        self.pool
            .opening()
            .saturating_mul(self.settings.limits.streams)
    }

    fn drop_unsent(&mut self, count: u64, overflowed: bool) {
        let Figures {
            counts, counters, ..
        } = &mut self.ledger.figures;
        counts.unsent += count;
        if overflowed {
            self.backlog.forgive();
            counters[Counter::PoolOverflow] += count;
            counters[Counter::PendingOverflow] += count;
            if self.pool.size() >= self.settings.limits.connections {
                counters[Counter::ConnectionOverflow] += count;
            }
        }
    }

    pub fn service(&mut self, event: Event, since: Nanos, buffer: &mut [u8]) {
        debug_assert!(super::pool::is_of(event.token(), self.pool.protocol));
        let arrived = self
            .pool
            .service(event, since, buffer, &mut self.ledger.scratch());
        self.settle(arrived);
    }

    pub fn expire(&mut self, now: Nanos) {
        self.pool.expire(now, &mut self.ledger.scratch());
        self.settle(now);
    }

    /// Enters the outcomes that connections have reported.
    fn settle(&mut self, now: Nanos) {
        if self.ledger.outcomes.is_empty() {
            return;
        }
        if self.active == self.settings.limits.active {
            self.unblocked = self.unblocked.max(now);
        }
        let mut outcomes = std::mem::take(&mut self.ledger.outcomes);
        self.active -= outcomes.len();
        // Newest first, so that resent requests end up at the front in their first order.
        for outcome in outcomes.iter().rev() {
            let flight = outcome.flight;
            match outcome.ending {
                Ending::Refused { retired } if flight.refusals < MOST_REFUSALS => {
                    self.ledger.taken_back(&flight);
                    let refusals = flight.refusals + u8::from(!retired);
                    self.pending.push_front((
                        Flight {
                            resent: true,
                            refusals,
                            ..flight
                        },
                        self.horizon,
                    ));
                }
                _ => {
                    let latency = outcome.at.saturating_sub(flight.sent);
                    self.typical_latency = (15 * self.typical_latency + latency) / 16;
                    self.ledger.ended(outcome);
                }
            }
        }
        outcomes.clear();
        self.ledger.outcomes = outcomes;
    }

    /// Ends the schedule at own time `end`: what was due by then and has not gone never will.
    pub fn end(&mut self, end: Nanos) {
        let stalled = self.is_catching_up(end);
        while self.scheduled() < end {
            let flight = self.take_scheduled();
            self.give_up(&flight, end);
            self.ledger.figures.lost_to_stalls += u64::from(stalled && flight.measured);
        }
        self.admitting = false;
    }

    /// Leaving out a closed loop's unsent requests would hide the very stall that stopped them.
    fn give_up(&mut self, flight: &Flight, own: Nanos) {
        if flight.measured {
            self.ledger.figures.counts.unsent += 1;
            if !self.settings.flags.open_loop && self.ledger.figures.sent() > 0 {
                self.ledger
                    .figures
                    .record(Timing::ScheduledToResponse, own.saturating_sub(flight.due));
            }
        }
    }

    pub fn close(mut self, now: Nanos, own_end: Nanos) -> Figures {
        self.pool.close(now, &mut self.ledger.scratch());
        self.settle(now);
        while let Some((flight, _)) = self.pending.pop_front() {
            self.give_up(&flight, own_end.max(self.horizon));
        }
        self.ledger.close(own_end)
    }
}
