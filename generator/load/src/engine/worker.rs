//! The event loop on one core.

use std::sync::atomic::Ordering::AcqRel;

use super::control::Dial;
use super::side::Side;
use super::stopwatch::Stopwatch;
use super::{Shared, Supplies, pool};
use crate::clock::{self, MICROSECOND, MILLISECOND, NEVER, Nanos, SECOND};
use crate::config::flags::IdleStrategy;
use crate::config::settings::Settings;
use crate::net::{Event, Poller, system};
use crate::results::counters::Counter;
use crate::results::figures::Figures;

/// The token of the descriptor that wakes sleeping workers.
pub const ALARM: u64 = u64::MAX;

const READ_SIZE: usize = 64 * 1024;
const EVENTS_AT_A_TURN: usize = 256;
/// This close to a due time only the clock is watched, as even an empty poll would overshoot.
const FINAL_APPROACH: Nanos = MICROSECOND;
/// How early a sleep must end for what follows to be on time.
const WAKING: Nanos = 200 * MICROSECOND;
/// An empty turn that takes longer than this was pre-empted, which is not idleness.
const LONGEST_EMPTY_TURN: Nanos = 50 * MICROSECOND;
/// How long after the end the generator may go on sending what its own stall delayed.
const LONGEST_CATCH_UP: Nanos = 100 * MILLISECOND;
/// Whoever stops a run wants its results now.
const DRAIN_WHEN_STOPPED: Nanos = SECOND;

pub struct Worker<'a> {
    index: usize,
    settings: &'a Settings,
    shared: &'a Shared,
    poller: &'a Poller,
    sides: Vec<Side<'a>>,
    dial: Option<Dial>,
    watch: Stopwatch,
    events: Vec<Event>,
    buffer: Vec<u8>,
    /// When the last poll began. Whatever the next one finds had not happened by then.
    polled: Nanos,
}

impl<'a> Worker<'a> {
    pub(super) fn new(
        index: usize,
        settings: &'a Settings,
        shared: &'a Shared,
        poller: &'a Poller,
        supplies: Vec<Supplies>,
    ) -> Self {
        let side = |(side, supplies)| Side::new(settings, poller, shared, supplies, index, side);
        Self {
            index,
            settings,
            shared,
            poller,
            sides: supplies.into_iter().enumerate().map(side).collect(),
            dial: shared.dial.clone(),
            watch: Stopwatch::new(settings.timeline),
            events: vec![Event::EMPTY; EVENTS_AT_A_TURN],
            buffer: vec![0; READ_SIZE],
            polled: clock::now(),
        }
    }

    /// Returns each side's figures.
    pub fn run(mut self) -> Vec<Figures> {
        self.prepare();
        self.await_start();
        let stopped = self.load();
        let now = clock::now();
        let end = stopped.unwrap_or(NEVER).min(self.watch.end());
        let ends: Vec<_> = (0..self.sides.len())
            .map(|side| {
                self.sides[side]
                    .spent
                    .unwrap_or(self.watch.own_time(side, end))
                    .min(self.settings.timeline.own_end())
            })
            .collect();
        self.sides
            .iter_mut()
            .zip(&ends)
            .for_each(|(side, &end)| side.end(end));
        self.drain(now);
        let now = clock::now();
        self.sides
            .into_iter()
            .zip(ends)
            .map(|(side, end)| side.close(now, end))
            .collect()
    }

    /// Opens the kept connections, the sides taking turns in random order.
    fn prepare(&mut self) {
        let count = self.sides.len();
        if self.settings.flags.simple_warmup {
            self.sides.iter_mut().for_each(Side::send_one_unmeasured);
        }
        let deadline = clock::now() + self.settings.flags.timeout;
        let mut pair = NEVER + ((self.index as u64) << 32);
        loop {
            pair += 1;
            let first = usize::from(self.settings.timeline.coin(pair));
            let order = (first..first + count).map(|side| side % count);
            if order
                .filter(|&side| self.sides[side].open_kept(clock::now()))
                .count()
                > 0
            {
                continue;
            }
            let now = self.release_all();
            let waiting = self
                .sides
                .iter()
                .any(|side| side.is_opening() || side.is_busy());
            if !waiting || now >= deadline || self.should_stop() {
                return;
            }
            self.turn(now, deadline, IdleStrategy::Sleep);
        }
    }

    fn await_start(&mut self) {
        let Settings { workers, flags, .. } = self.settings;
        if self.shared.prepared.fetch_add(1, AcqRel) + 1 == *workers {
            let soonest = clock::now() + if *workers > 1 { 2 * WAKING } else { 0 };
            let asked = flags
                .start_at
                .map_or(0, |instant| clock::from_unix(instant.min(1 << 63)));
            self.shared
                .origin
                .get_or_init(|| asked.clamp(soonest, NEVER));
            system::wake_workers();
        }
        while !self.should_stop() {
            let (now, origin) = (
                clock::now(),
                self.shared.origin.get().copied().unwrap_or(NEVER),
            );
            if now >= origin {
                self.watch.start(origin);
                self.sides.iter_mut().for_each(Side::begin);
                return;
            }
            self.turn(now, origin, IdleStrategy::Poll);
        }
    }

    /// Runs the warm-up and the window. Returns when it stopped, if that was early.
    fn load(&mut self) -> Option<Nanos> {
        let strategy = self.settings.flags.sequencer_idle_strategy;
        let mut now = clock::now();
        while now < self.watch.end() {
            if self.should_stop() {
                return Some(now);
            }
            self.watch.advance(now);
            if let Some(rate) = self.dial.as_mut().and_then(Dial::turned) {
                self.change_rate(now, rate);
            }
            let owner = self.watch.owner();
            let sent = self.sides[owner].release(now, self.polled, &self.watch);
            let due = self.watch.instant_of(self.sides[owner].next_due());
            let began = if sent { clock::now() } else { now };
            let idle = if self.should_stop() {
                0
            } else {
                self.turn(began, due, strategy)
            };
            now = clock::now();
            if self.watch.in_window(now) {
                self.sides[owner].ledger.figures.idle += idle.min(now - began);
            }
        }
        self.catch_up();
        None
    }

    /// Both sides change at the same own time, which neither has passed.
    fn change_rate(&mut self, now: Nanos, rate: f64) {
        let times = (0..self.sides.len()).map(|side| self.watch.own_time(side, now));
        let start = times.max().unwrap_or(0) + 1;
        for side in &mut self.sides {
            side.source.change_rate(start, rate);
        }
    }

    /// Sends what a stall near the end kept from going.
    fn catch_up(&mut self) {
        self.turn(clock::now(), 0, IdleStrategy::Spin);
        loop {
            let now = self.release_all();
            let own = self.watch.own_time(0, now);
            let behind = self.sides.iter().any(|side| side.is_catching_up(own));
            let deadline = self.watch.end() + LONGEST_CATCH_UP;
            if !behind || now >= deadline || self.should_stop() {
                return;
            }
            self.turn(
                now,
                now + WAKING,
                self.settings.flags.sequencer_idle_strategy,
            );
        }
    }

    fn drain(&mut self, began: Nanos) {
        let mut deadline = began + self.settings.flags.timeout;
        loop {
            let stopping = self.should_stop();
            let now = if stopping {
                clock::now()
            } else {
                self.release_all()
            };
            if self.shared.is_stopped() {
                deadline = deadline.min(now + DRAIN_WHEN_STOPPED);
            }
            let waiting = |side: &Side| {
                if stopping {
                    side.is_active()
                } else {
                    side.is_busy()
                }
            };
            if now >= deadline || !self.sides.iter().any(waiting) {
                return;
            }
            self.turn(now, deadline, IdleStrategy::Sleep);
        }
    }

    fn release_all(&mut self) -> Nanos {
        let now = clock::now();
        for side in &mut self.sides {
            side.release(now, self.polled, &self.watch);
        }
        now
    }

    fn should_stop(&mut self) -> bool {
        for side in &mut self.sides {
            if let Some(predicate) = side.fired(&self.settings.failure_predicates) {
                side.ledger.figures.counters[Counter::FailedTerminations] = 1;
                if self.shared.failure.set(predicate).is_ok() {
                    system::wake_workers();
                }
            }
            if let Some(cause) = side.source.error()
                && self.shared.feed_error.get().is_none()
            {
                self.shared.feed_error.get_or_init(|| cause.clone());
                system::wake_workers();
            }
        }
        let terminations = &self.settings.flags.termination_predicate;
        self.shared.is_stopped()
            || self.sides.iter().all(|side| side.spent.is_some())
            || self
                .sides
                .iter()
                .any(|side| side.fired(terminations).is_some())
    }

    /// Handles what the sockets have, waiting no later than `until`. Returns how much of the turn
    /// can have been idle.
    fn turn(&mut self, now: Nanos, until: Nanos, strategy: IdleStrategy) -> Nanos {
        if until > now && until - now < FINAL_APPROACH {
            while clock::now() < until {}
            return FINAL_APPROACH;
        }
        let mut since = std::mem::replace(&mut self.polled, now);
        let mut ready = self.poller.ready(&mut self.events);
        let mut idle = 0;
        if ready == 0 {
            let deadlines = self.sides.iter().map(|side| side.next_deadline(now));
            let wait = deadlines.fold(until, Nanos::min).saturating_sub(now);
            let nap = match strategy {
                IdleStrategy::Spin => 0,
                IdleStrategy::Poll => wait.saturating_sub(WAKING),
                IdleStrategy::Sleep => wait,
            };
            if nap > 0 {
                self.poller.sleep(nap);
                self.polled = clock::now();
                since = self.polled;
                idle = (self.polled - now).min(nap + WAKING);
                ready = self.poller.ready(&mut self.events);
            } else {
                idle = LONGEST_EMPTY_TURN;
                if self.settings.workers > self.settings.cpus.len() {
                    std::thread::yield_now();
                }
            }
        }
        for index in 0..ready {
            let event = self.events[index];
            if event.token() != ALARM {
                self.sides[pool::side_of(event.token())].service(event, since, &mut self.buffer);
            }
        }
        // Judged by when the poll began, so that a reply that came in time is never timed out.
        self.sides
            .iter_mut()
            .for_each(|side| side.expire(self.polled));
        idle
    }
}
