//! One target's load in one worker: releases requests when they are due and there is room.
//!
//! Requests leave their source in order. So in closed loop one that finds no room in its lane
//! holds up those behind it, which keeps a mix's proportions.

use std::time::{Duration, Instant};

use super::backlog::Backlog;
use super::catalogue::Catalogue;
use super::lane::Lane;
use super::ledger::{Ledger, NAMELESS};
use super::pool::{self, Pool, Turn};
use super::source::{Order, Source};
use super::stopwatch::Stopwatch;
use super::{Shared, Supplies};
use crate::clock::{self, MICROSECOND, NEVER, Nanos};
use crate::config::settings::Settings;
use crate::config::target::Endpoint;
use crate::net::{Event, Poller};
use crate::pacing::random_for;
use crate::protocol::{Ending, Flight, Outcome};
use crate::results::counters::{Counter, Predicate};
use crate::results::figures::Figures;
use crate::tracing::Sampler;

/// A stream that is refused more often than this has failed.
const MOST_REFUSALS: u8 = 10;
/// How soon to look again at a feed that had nothing.
const FEED_POLL: Nanos = 200 * MICROSECOND;
/// How long a feed has, after the load, to show what else was due.
const FEED_PATIENCE: Duration = Duration::from_secs(2);

pub struct Side<'a> {
    pub ledger: Ledger<'a>,
    pub source: Source<'a>,
    /// The own time at which its feed had ended and the last request was over.
    pub spent: Option<Nanos>,
    catalogue: Catalogue<'a>,
    lanes: Vec<Lane<'a>>,
    settings: &'a Settings,
    index: usize,
    /// Off before the run and after it, when only what is pending is sent.
    admitting: bool,
    /// When a slice's end or another lane last stopped holding requests back.
    unblocked: Nanos,
    /// Whether the next request is overdue and has room, having been behind one that had none.
    can_go: bool,
    backlog: Backlog,
    /// Whether a stall of the generator's kept the last requests from going.
    ended_stalled: bool,
    /// Whether the feed, rather than the target, was holding the load back at the end.
    ended_unfed: bool,
    typical_latency: Nanos,
    /// The own time up to which requests were last released.
    horizon: Nanos,
}

impl<'a> Side<'a> {
    pub(super) fn new(
        settings: &'a Settings,
        poller: &'a Poller,
        shared: &'a Shared,
        supplies: Supplies,
        worker: usize,
        index: usize,
    ) -> Self {
        let (kinds, series) = (&settings.kinds[index], &shared.series[index]);
        let lane = |endpoints: &[Endpoint]| {
            Lane::new(Pool::new(
                settings,
                poller,
                worker,
                index,
                endpoints[0].protocol,
            ))
        };
        // The complement keeps sampling from following the draws that time and pick requests.
        let sampler = |share| Sampler::new(share, random_for(worker, !settings.arrival_seed()));
        Self {
            ledger: Ledger::new(series, worker, settings, kinds, supplies.outbox),
            source: Source::new(settings, kinds, supplies.feed, worker),
            spent: None,
            catalogue: Catalogue::new(kinds, settings.flags.tracing.share().map(sampler)),
            lanes: settings.targets[index].by_protocol().map(lane).collect(),
            settings,
            index,
            admitting: false,
            unblocked: 0,
            can_go: false,
            backlog: Backlog::default(),
            ended_stalled: false,
            ended_unfed: false,
            typical_latency: 0,
            horizon: 0,
        }
    }

    pub fn begin(&mut self) {
        self.admitting = true;
    }

    /// Sends the first kind of request in each protocol.
    pub fn send_one_unmeasured(&mut self) {
        let kinds = &self.settings.kinds[self.index];
        for lane in &mut self.lanes {
            let first = kinds
                .iter()
                .position(|kind| kind.template.protocol == lane.pool.protocol);
            let kind = first.expect("a lane has requests") as u8;
            lane.pending.push_back((
                Flight {
                    kind,
                    ..Flight::default()
                },
                0,
            ));
        }
    }

    /// Starts one of the connections that are kept open, if any is missing.
    pub fn open_kept(&mut self, now: Nanos) -> bool {
        self.lanes.iter_mut().any(|Lane { pool, .. }| {
            pool.size() < pool.limits.kept_connections && pool.open(now, &mut self.ledger.figures)
        })
    }

    pub fn is_opening(&self) -> bool {
        self.lanes.iter().any(|lane| lane.pool.opening() > 0)
    }

    pub fn is_active(&self) -> bool {
        self.lanes.iter().any(|lane| lane.active > 0)
    }

    pub fn is_busy(&self) -> bool {
        self.is_active() || self.lanes.iter().any(|lane| !lane.pending.is_empty())
    }

    /// When its connections next have something to do that no event will announce.
    pub fn next_deadline(&self, now: Nanos) -> Nanos {
        let deadlines = self.lanes.iter().map(|lane| lane.pool.next_deadline(now));
        deadlines.fold(NEVER, Nanos::min)
    }

    /// The own time at which to release again. A request waiting for room waits for an event.
    pub fn next_due(&self) -> Nanos {
        let flags = &self.settings.flags;
        let mut due = self.scheduled();
        if self.source.is_waiting() {
            due = self.horizon + FEED_POLL;
        } else if due <= self.horizon && !flags.open_loop && !self.can_go {
            due = NEVER;
        }
        if flags.control {
            due = due.min(self.ledger.next_second);
        }
        due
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
        if self.admitting {
            self.source.due()
        } else {
            NEVER
        }
    }

    /// The lane of the source's next request.
    fn next_lane(&self) -> usize {
        if self.lanes.len() == 1 {
            return 0;
        }
        let protocol = self.source.protocol();
        let found = self
            .lanes
            .iter()
            .position(|lane| lane.pool.protocol == protocol);
        found.expect("each protocol has a lane")
    }

    fn flight(&self, due: Nanos) -> Flight {
        Flight {
            due,
            measured: due >= self.settings.timeline.warmup,
            ..Flight::default()
        }
    }

    fn take(&mut self, due: Nanos) -> Flight {
        let mut flight = self.flight(due);
        match self.source.take() {
            Order::Kind(kind) => flight.kind = kind,
            Order::Fed {
                mut request,
                starved,
            } => {
                flight.kind = self.ledger.kind_for(request.name.take());
                self.ledger.figures.starved += u64::from(starved && flight.measured);
                self.catalogue.add(&mut flight, *request);
            }
        }
        flight
    }

    /// Sends what is due, and queues or drops what cannot go. Returns whether anything was sent.
    /// The sockets were last looked at when `polled`.
    pub fn release(&mut self, now: Nanos, polled: Nanos, watch: &Stopwatch) -> bool {
        self.horizon = watch.own_time(self.index, now);
        self.ledger.in_window = watch.in_window(now);
        self.can_go = false;
        if self.source.is_waiting() {
            let wanted =
                self.admitting && (self.source.is_paced() || self.lanes[0].room().is_some());
            self.source.poll(wanted.then_some(self.horizon));
        }
        let flat_out = self.admitting && !self.source.is_paced() && now < watch.end();
        let last_call = self.last_call(now, watch);
        let (mut previous, mut instant) = (None, now);
        while let Some((lane, turn)) = self.next_to_send(flat_out) {
            if instant >= last_call
                || self
                    .fired(&self.settings.flags.termination_predicate)
                    .is_some()
            {
                if last_call < watch.slice_end() {
                    self.unblocked = watch.slice_end();
                }
                self.flush(previous, instant);
                return previous.is_some();
            }
            if previous != Some(lane) {
                self.flush(previous, instant);
            }
            // Requests on streams that share a write share its time.
            let shared = previous == Some(lane) && self.lanes[lane].pool.protocol.has_streams();
            instant = self.send_next(lane, turn, shared.then_some(instant), watch);
            previous = Some(lane);
        }
        self.flush(previous, instant);
        self.make_room(now, watch.own_time(self.index, polled), flat_out);
        self.ledger.keep_time(self.horizon);
        if self.source.is_spent() && self.admitting && !self.is_busy() {
            self.spent.get_or_insert(self.horizon);
        }
        previous.is_some()
    }

    fn next_to_send(&self, flat_out: bool) -> Option<(usize, Turn)> {
        let is_due = if flat_out {
            self.source.has_next()
        } else {
            self.scheduled() <= self.horizon
        };
        self.lanes.iter().enumerate().find_map(|(index, lane)| {
            let wanted = !lane.pending.is_empty() || (is_due && self.next_lane() == index);
            Some((index, wanted.then(|| lane.room())??))
        })
    }

    fn flush(&mut self, lane: Option<usize>, now: Nanos) {
        if let Some(lane) = lane {
            self.lanes[lane].pool.flush(now, &mut self.ledger.scratch());
            self.settle(lane, now);
        }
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
        let saturated = !self.source.is_paced() || self.scheduled() + slice < self.horizon;
        watch.slice_end() - if saturated { margin } else { 0 }
    }

    /// Returns when it was sent, which is at `shared` if it joins the write before it.
    fn send_next(
        &mut self,
        index: usize,
        turn: Turn,
        shared: Option<Nanos>,
        watch: &Stopwatch,
    ) -> Nanos {
        let mut now = shared.unwrap_or_else(clock::now);
        let mut own = watch.own_time(self.index, now);
        let mut flight = match self.lanes[index].pending.pop_front() {
            Some((flight, since)) => Flight {
                queued: own.saturating_sub(since),
                ..flight
            },
            None if self.source.is_paced() => self.take(self.scheduled()),
            None => self.take(own),
        };
        let lane = &mut self.lanes[index];
        let request = self
            .catalogue
            .request(&mut flight, lane.pool.endpoints, turn.endpoint);
        // The time taken to make up a request is the generator's, so it gets a write of its own.
        let is_one_off = flight.parcel.is_some();
        if is_one_off {
            now = clock::now();
            own = watch.own_time(self.index, now);
        }
        (flight.sent, flight.waited) = (now, own.saturating_sub(flight.due));
        lane.active += 1;
        lane.pool.send(flight, request, &mut self.ledger.scratch());
        if is_one_off {
            lane.pool.flush(now, &mut self.ledger.scratch());
        }
        let free = turn.free_since.max(lane.unblocked).max(self.unblocked);
        if self.lanes.len() > 1 {
            self.unblocked = free;
        }
        let lateness = self.source.is_paced().then(|| {
            self.backlog
                .lateness(flight.due, watch.own_time(self.index, free), own)
        });
        self.ledger.sent(&flight, lateness);
        if is_one_off { clock::now() } else { now }
    }

    /// Opens connections for the requests that are waiting, and drops those that may not wait.
    /// Only a request due by own time `seen` is known to have found no room.
    fn make_room(&mut self, now: Nanos, seen: Nanos, flat_out: bool) {
        let flags = &self.settings.flags;
        while self.admitting && self.open_kept(now) {}
        for index in 0..self.lanes.len() {
            while self.lanes[index].pool.is_down()
                && let Some((flight, _)) = self.lanes[index].pending.pop_front()
            {
                self.drop_unsent(&flight, None);
            }
            let lane = &mut self.lanes[index];
            let wanted = if flat_out && self.source.has_next() {
                usize::MAX
            } else {
                lane.pending.len()
            };
            while lane.expected_room() < wanted.min(lane.spare())
                && lane.pool.open(now, &mut self.ledger.figures)
            {}
        }
        while self.scheduled() <= self.horizon {
            let overflows = self.scheduled() <= seen && !self.is_catching_up(self.horizon);
            let (index, due) = (self.next_lane(), self.scheduled());
            let lane = &mut self.lanes[index];
            if lane.room().is_some() {
                self.can_go = true;
                break;
            }
            let waiting = lane.pending.len();
            let has_place = waiting < lane.expected_room()
                || (waiting < lane.spare() && lane.pool.open(now, &mut self.ledger.figures));
            let queue = lane.expected_room() + flags.max_pending_requests as usize;
            let unreachable = lane.pool.is_down();
            if has_place || (flags.open_loop && waiting < queue) {
                let flight = self.take(due);
                self.ledger.figures.counters[Counter::Pending] += u64::from(flight.measured);
                self.lanes[index].pending.push_back((flight, self.horizon));
            } else if unreachable || (flags.open_loop && overflows) {
                let flight = self.take(due);
                self.drop_unsent(&flight, (!unreachable).then_some(index));
            } else {
                break;
            }
            if self.lanes.len() > 1 {
                self.unblocked = self.unblocked.max(now);
            }
        }
    }

    /// `full` is the lane that it overflowed, if that is why.
    fn drop_unsent(&mut self, flight: &Flight, full: Option<usize>) {
        self.ledger.unsent(flight, None);
        self.catalogue.discard(flight);
        if let Some(Lane { pool, .. }) = full.map(|index| &self.lanes[index]) {
            let (counters, count) = (
                &mut self.ledger.figures.counters,
                u64::from(flight.measured),
            );
            self.backlog.forgive();
            counters[Counter::PoolOverflow] += count;
            counters[Counter::PendingOverflow] += count;
            if pool.size() >= pool.limits.connections {
                counters[Counter::ConnectionOverflow] += count;
            }
        }
    }

    pub fn service(&mut self, event: Event, since: Nanos, buffer: &mut [u8]) {
        let owns = |lane: &Lane| pool::is_of(event.token(), lane.pool.protocol);
        if let Some(index) = self.lanes.iter().position(owns) {
            let pool = &mut self.lanes[index].pool;
            let arrived = pool.service(event, since, buffer, &mut self.ledger.scratch());
            self.settle(index, arrived);
        }
    }

    pub fn expire(&mut self, now: Nanos) {
        for index in 0..self.lanes.len() {
            self.lanes[index]
                .pool
                .expire(now, &mut self.ledger.scratch());
            self.settle(index, now);
        }
    }

    /// Enters the outcomes that one lane's connections have reported.
    fn settle(&mut self, index: usize, now: Nanos) {
        if self.ledger.outcomes.is_empty() {
            return;
        }
        let lane = &mut self.lanes[index];
        if lane.spare() == 0 {
            lane.unblocked = lane.unblocked.max(now);
        }
        let mut outcomes = std::mem::take(&mut self.ledger.outcomes);
        lane.active -= outcomes.len();
        // Newest first, so that resent requests end up at the front in their first order.
        for outcome in outcomes.iter().rev() {
            match outcome.ending {
                Ending::Refused { retired } if outcome.flight.refusals < MOST_REFUSALS => {
                    self.ledger.taken_back(&outcome.flight);
                    let flight = Flight {
                        resent: true,
                        refusals: outcome.flight.refusals + u8::from(!retired),
                        ..outcome.flight
                    };
                    self.lanes[index].pending.push_front((flight, self.horizon));
                }
                _ => self.conclude(outcome),
            }
        }
        outcomes.clear();
        self.ledger.outcomes = outcomes;
    }

    fn conclude(&mut self, outcome: &Outcome) {
        let latency = outcome.at.saturating_sub(outcome.flight.sent);
        self.typical_latency = (15 * self.typical_latency + latency) / 16;
        let (verdict, span) = self.catalogue.conclude(outcome);
        self.ledger.ended(outcome, verdict);
        if let Some(span) = span {
            self.ledger.traced(&outcome.flight, *span);
        }
    }

    /// Ends the load at own time `end`: what was due by then and has not gone never will.
    pub fn end(&mut self, end: Nanos) {
        self.ended_stalled = self.is_catching_up(end);
        self.admitting = false;
        if self.source.is_waiting() {
            self.ended_unfed = true;
            self.source.poll(Some(end));
        }
    }

    /// Counts what was due by own time `end` and is still in the source, or not even there yet.
    fn give_up_backlog(&mut self, end: Nanos) {
        let deadline = Instant::now() + FEED_PATIENCE;
        let is_timed = self.settings.flags.feed.timed();
        loop {
            if is_timed || self.source.unfed_due() < end {
                self.source.wait_until(deadline);
            }
            let due = self.source.due();
            if due >= end || (is_timed && Instant::now() > deadline) {
                break;
            }
            let flight = self.take(due);
            self.give_up(&flight, end);
            self.ledger.figures.lost_to_stalls += u64::from(self.ended_stalled && flight.measured);
        }
        while self.source.unfed_due() < end {
            let flight = Flight {
                kind: NAMELESS,
                ..self.flight(self.source.unfed_due())
            };
            self.give_up(&flight, end);
            self.ledger.figures.starved += u64::from(self.ended_unfed && flight.measured);
            self.source.skip_unfed();
        }
        let has_more = self.source.is_waiting() || self.source.due() < end;
        self.ledger.figures.plan_unknown = is_timed && self.ended_unfed && has_more;
    }

    /// Leaving out a closed loop's unsent requests would hide the very stall that stopped them.
    fn give_up(&mut self, flight: &Flight, own: Nanos) {
        let has_latency = !self.settings.flags.open_loop && self.ledger.figures.sent() > 0;
        self.ledger
            .unsent(flight, has_latency.then(|| own.saturating_sub(flight.due)));
        self.catalogue.discard(flight);
    }

    pub fn close(mut self, now: Nanos, own_end: Nanos) -> Figures {
        for index in 0..self.lanes.len() {
            self.lanes[index]
                .pool
                .close(now, &mut self.ledger.scratch());
            self.settle(index, now);
            while let Some((flight, _)) = self.lanes[index].pending.pop_front() {
                self.give_up(&flight, own_end.max(self.horizon));
            }
        }
        self.give_up_backlog(own_end);
        self.ledger.close(own_end)
    }
}
