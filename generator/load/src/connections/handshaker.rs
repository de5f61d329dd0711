//! The event loop that makes handshakes on one core.
//!
//! In TLS 1.3 the client is done before the server is. So a connection keeps its place until the
//! server has answered our close_notify: by then the server has done its part, refused us or not,
//! and sent its tickets.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicUsize, Ordering::AcqRel};

use rustls::{ClientConnection, ProtocolVersion};

use super::link::Link;
use super::links::{Change, Failure, Links};
use crate::clock::{self, MICROSECOND, NEVER, Nanos, SECOND};
use crate::config::flags::{IdleStrategy, Protocol};
use crate::config::settings::Settings;
use crate::config::tls::cipher_name;
use crate::engine::backlog::Backlog;
use crate::net::{Event, Poller, system};
use crate::pacing::Schedule;
use crate::results::counters::{Counter, Predicate};
use crate::results::figures::{Figures, Timing};
use crate::results::seconds::{Series, Tally};

/// Few, since each may cost a key exchange while another handshake falls due.
const EVENTS_AT_A_TURN: usize = 8;
/// How early a sleep must end for what follows to be on time.
const WAKING: Nanos = 200 * MICROSECOND;
/// An empty turn that takes longer than this was pre-empted, which is not idleness.
const LONGEST_EMPTY_TURN: Nanos = 50 * MICROSECOND;
const DRAIN_WHEN_STOPPED: Nanos = SECOND;

pub struct Shared {
    pub prepared: AtomicUsize,
    /// When the warm-up begins. The last worker to be prepared sets it.
    pub origin: OnceLock<Nanos>,
    pub failure: OnceLock<Predicate>,
    pub agreement: OnceLock<Agreement>,
    pub series: Series,
}

/// What the first handshake settled on.
pub struct Agreement {
    pub version: &'static str,
    pub cipher: String,
    /// None when TLS 1.2 resumes.
    pub key_exchange: Option<String>,
}

impl Agreement {
    fn of(tls: &ClientConnection) -> Self {
        let group = tls.negotiated_key_exchange_group();
        Self {
            version: match tls.protocol_version() {
                Some(ProtocolVersion::TLSv1_2) => "1.2",
                _ => "1.3",
            },
            cipher: (tls.negotiated_cipher_suite().map(cipher_name)).unwrap_or_default(),
            key_exchange: group.map(|group| format!("{:?}", group.name())),
        }
    }
}

#[derive(Clone, Copy)]
struct Attempt {
    measured: bool,
    /// From when it was due to when it began.
    waited: Nanos,
}

pub struct Handshaker<'a> {
    index: usize,
    settings: &'a Settings,
    shared: &'a Shared,
    poller: &'a Poller,
    links: Links<'a, Attempt>,
    /// None when flat out. Its times are from `origin`.
    schedule: Option<Schedule<'a>>,
    origin: Nanos,
    /// When there was last no room for another connection.
    free_since: Nanos,
    /// When the last poll that left nothing waiting began.
    caught_up: Nanos,
    backlog: Backlog,
    figures: Figures,
    tally: Tally,
}

impl<'a> Handshaker<'a> {
    pub fn new(
        index: usize,
        settings: &'a Settings,
        shared: &'a Shared,
        poller: &'a Poller,
    ) -> Self {
        let flags = &settings.flags;
        let seed = settings.arrival_seed();
        let timeout = flags.timeout.min(flags.request_timeout);
        let schedule = |plan| Schedule::new(plan, index, settings.workers, seed);
        Self {
            index,
            settings,
            shared,
            poller,
            links: Links::new(
                settings,
                poller,
                index,
                settings.limits.connections,
                timeout,
            ),
            schedule: settings.plan.as_ref().map(schedule),
            origin: NEVER,
            free_since: 0,
            caught_up: 0,
            backlog: Backlog::default(),
            figures: Figures::with_room(),
            tally: Tally::default(),
        }
    }

    pub fn run(mut self) -> Figures {
        self.await_start();
        let end = self.load();
        self.give_up_unsent(end);
        self.drain();
        self.shared
            .series
            .hand_in(self.index, &mut self.tally, u64::MAX);
        self.figures.finish();
        self.figures.duration = end.saturating_sub(self.settings.timeline.warmup);
        self.figures
    }

    fn await_start(&mut self) {
        let workers = self.settings.workers;
        if self.shared.prepared.fetch_add(1, AcqRel) + 1 == workers {
            let soonest = clock::now() + if workers > 1 { 2 * WAKING } else { 0 };
            let origin = &self.shared.origin;
            origin.get_or_init(|| super::origin(self.settings, soonest));
            system::wake_workers();
        }
        while !self.should_stop() {
            self.origin = self.shared.origin.get().copied().unwrap_or(NEVER);
            if clock::now() >= self.origin {
                return;
            }
            self.turn(self.origin, IdleStrategy::Poll);
        }
    }

    fn elapsed(&self, instant: Nanos) -> Nanos {
        instant.saturating_sub(self.origin)
    }

    /// Runs the warm-up and the window. Returns how long they took.
    fn load(&mut self) -> Nanos {
        let timeline = self.settings.timeline;
        let end = timeline.own_end();
        loop {
            let elapsed = self.elapsed(clock::now());
            if self.should_stop() {
                return elapsed.min(end);
            }
            self.keep_time(elapsed);
            let next = self.release(end);
            if elapsed >= end {
                return end;
            }
            if !self.should_stop() {
                let until = next.min(self.origin + end);
                let idle = self.turn(until, self.settings.flags.sequencer_idle_strategy);
                self.figures.idle += if elapsed >= timeline.warmup { idle } else { 0 };
            }
        }
    }

    fn keep_time(&mut self, elapsed: Nanos) {
        let timeline = self.settings.timeline;
        let elapsed = elapsed.min(timeline.own_end() - 1);
        while self.tally.index < elapsed.saturating_sub(timeline.warmup) / SECOND {
            let next = self.tally.index + 1;
            self.shared
                .series
                .hand_in(self.index, &mut self.tally, next);
        }
    }

    /// Begins the handshakes that are due and have room. Returns when to look again.
    fn release(&mut self, end: Nanos) -> Nanos {
        let most = self.settings.limits.connections;
        // Bounded, since attempts that fail at once never fill the room.
        for _ in 0..most {
            let now = clock::now();
            let elapsed = self.elapsed(now);
            let due = self.schedule.as_ref().map_or(elapsed, Schedule::due);
            if due >= end || self.should_stop() {
                return NEVER;
            }
            if due > elapsed {
                return self.origin + due;
            }
            if self.links.count() == most {
                return self.overflow();
            }
            match &mut self.schedule {
                Some(schedule) => schedule.advance(),
                None => {
                    if let Some(resumes) = self.links.paused_until(now) {
                        return resumes;
                    }
                }
            }
            self.begin(due, now);
        }
        0
    }

    /// In open loop, drops what is known to have found no room. Returns when to look again.
    fn overflow(&mut self) -> Nanos {
        let seen = self.elapsed(self.caught_up);
        let Some(schedule) = (self.schedule.as_mut()).filter(|_| self.settings.flags.open_loop)
        else {
            return NEVER;
        };
        while schedule.due() <= seen {
            let measured = u64::from(schedule.due() >= self.settings.timeline.warmup);
            self.figures.counts.unsent += measured;
            self.figures.counters[Counter::PoolOverflow] += measured;
            self.figures.counters[Counter::ConnectionOverflow] += measured;
            schedule.advance();
        }
        self.origin + schedule.due()
    }

    fn begin(&mut self, due: Nanos, now: Nanos) {
        let elapsed = self.elapsed(now);
        let attempt = Attempt {
            measured: due >= self.settings.timeline.warmup,
            waited: elapsed - due,
        };
        self.figures.counters[Counter::Requests] += u64::from(attempt.measured);
        if self.schedule.is_some() {
            let free = self.elapsed(self.free_since);
            let lateness = self.backlog.lateness(due, free, elapsed);
            if attempt.measured {
                self.figures.record(Timing::Lateness, lateness);
                if attempt.waited > lateness {
                    self.figures
                        .record(Timing::Blocking, attempt.waited - lateness);
                }
            }
        }
        if let Some(change) = self.links.open(now, attempt) {
            self.settle(change);
        }
    }

    /// Leaving out a closed loop's unsent handshakes would hide the stall that stopped them.
    fn give_up_unsent(&mut self, end: Nanos) {
        let Some(schedule) = &mut self.schedule else {
            return;
        };
        let stalled = self.backlog.explains(end.saturating_sub(schedule.due()));
        while schedule.due() < end {
            if schedule.due() >= self.settings.timeline.warmup {
                self.figures.counts.unsent += 1;
                self.figures.lost_to_stalls += u64::from(stalled);
                if !self.settings.flags.open_loop && self.figures.sent() > 0 {
                    self.figures
                        .record(Timing::ScheduledToResponse, end - schedule.due());
                }
            }
            schedule.advance();
        }
    }

    fn drain(&mut self) {
        let mut deadline = NEVER;
        // Every link has a deadline of its own.
        while self.links.count() > 0 && clock::now() < deadline {
            self.should_stop();
            if system::interrupted() || self.shared.failure.get().is_some() {
                deadline = deadline.min(clock::now() + DRAIN_WHEN_STOPPED);
            }
            self.turn(deadline, IdleStrategy::Sleep);
        }
        while let Some(Change::Expired(link, attempt)) = self.links.expire(NEVER) {
            self.figures.counts.unfinished += u64::from(attempt.measured);
            self.abandoned(&link, attempt);
        }
    }

    fn should_stop(&mut self) -> bool {
        let counters = &self.figures.counters;
        let fired = |all: &[Predicate]| all.iter().copied().find(|one| one.fires(counters));
        let terminated = fired(&self.settings.flags.termination_predicate).is_some();
        if let Some(predicate) = fired(&self.settings.failure_predicates) {
            self.figures.counters[Counter::FailedTerminations] = 1;
            if self.shared.failure.set(predicate).is_ok() {
                system::wake_workers();
            }
        }
        terminated || system::interrupted() || self.shared.failure.get().is_some()
    }

    /// Handles what the sockets have, waiting no later than `until`. Returns the time spent idle.
    fn turn(&mut self, until: Nanos, strategy: IdleStrategy) -> Nanos {
        let now = clock::now();
        let mut events = [Event::EMPTY; EVENTS_AT_A_TURN];
        let ready = self.poller.ready(&mut events);
        let was_full = self.links.count() == self.settings.limits.connections;
        for &event in &events[..ready] {
            if let Some(change) = self.links.service(event) {
                self.settle(change);
            }
        }
        // Only with nothing left unread, so that an answer that came in time is never timed out.
        let mut busy = ready > 0;
        if ready < EVENTS_AT_A_TURN {
            self.caught_up = now;
            while let Some(change) = self.links.expire(now) {
                self.settle(change);
                busy = true;
            }
        }
        if was_full {
            self.free_since = now;
        }
        if busy {
            return 0;
        }
        let wait = until.min(self.links.next_deadline()).saturating_sub(now);
        let nap = match strategy {
            IdleStrategy::Spin => 0,
            IdleStrategy::Poll => wait.saturating_sub(WAKING),
            IdleStrategy::Sleep => wait,
        };
        let longest = if nap > 0 {
            self.poller.sleep(nap);
            nap + WAKING
        } else {
            if self.settings.workers > self.settings.cpus.len() {
                std::thread::yield_now();
            }
            LONGEST_EMPTY_TURN
        };
        (clock::now() - now).min(longest)
    }

    fn settle(&mut self, change: Change<Attempt>) {
        match change {
            Change::Established(place) => self.take_leave(place),
            // An alert refuses the handshake. A reset is only a brusque goodbye.
            Change::Closed(_, attempt, Some(error)) if error.raw_os_error().is_none() => {
                let counter = Counter::ConnectionFailure;
                self.failed(attempt, &Failure { counter, error });
            }
            Change::Failed(attempt, failure) => self.failed(attempt, &failure),
            Change::Closed(link, attempt, _) => self.completed(link, attempt),
            Change::Expired(link, attempt) => {
                self.figures.counters[Counter::ConnectTimeouts] += 1;
                self.figures.counters[Counter::ConnectionFailure] += 1;
                self.figures.note_error("the handshake timed out");
                self.figures.counts.timed_out += u64::from(attempt.measured);
                self.abandoned(&link, attempt);
            }
        }
    }

    fn take_leave(&mut self, place: usize) {
        if let Some(link) = self.links.get(place)
            && let Some(tls) = link.transport.tls()
        {
            self.shared.agreement.get_or_init(|| Agreement::of(tls));
            tls.send_close_notify();
            // If the server has gone, the next read says how.
            let _ = link.transport.write(&[]);
        }
    }

    fn completed(&mut self, mut link: Link, attempt: Attempt) {
        if self.settings.protocol == Protocol::Http2 && link.transport.negotiated() != Some(b"h2") {
            let error = std::io::Error::other("the server did not agree to HTTP/2 in ALPN");
            let counter = Counter::ConnectionFailure;
            return self.failed(attempt, &Failure { counter, error });
        }
        if let Some(established) = link.established.filter(|_| attempt.measured) {
            link.record(&mut self.figures);
            self.figures.counts.completed += 1;
            self.figures.counts.succeeded += 1;
            self.tally.completed += 1;
            self.record_latency(attempt, established - link.began);
        }
    }

    /// It counts at the time that it had waited.
    fn abandoned(&mut self, link: &Link, attempt: Attempt) {
        if attempt.measured {
            self.tally.errors += 1;
            self.record_latency(attempt, clock::now() - link.began);
        }
    }

    /// A failure has no latency: a fast one would flatter the target.
    fn failed(&mut self, attempt: Attempt, failure: &Failure) {
        failure.record(&mut self.figures);
        if !attempt.measured {
            return;
        }
        if failure.counter == Counter::ConnectionFailure {
            self.figures.counts.failed += 1;
            self.tally.errors += 1;
        } else {
            // Out of ports or descriptors, so the target never saw it.
            self.figures.counters[Counter::Requests] -= 1;
            self.figures.counts.unsent += 1;
        }
    }

    fn record_latency(&mut self, attempt: Attempt, latency: Nanos) {
        self.figures.record(Timing::RequestToResponse, latency);
        self.figures.record(Timing::Callback, latency);
        self.figures
            .record(Timing::ScheduledToResponse, attempt.waited + latency);
        self.tally.latency.saturating_record(latency);
    }
}
