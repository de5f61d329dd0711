//! The event loop that opens one worker's idle connections and keeps them open.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use super::links::{Change, Links};
use crate::clock::{self, MILLISECOND, NEVER, Nanos, SECOND};
use crate::config::settings::Settings;
use crate::net::{Event, Poller, system};
use crate::results::counters::{Counter, Predicate};
use crate::results::figures::{Figures, Histogram, histogram};

const EVENTS_AT_A_TURN: usize = 256;
/// The alarm that a signal rings belongs to the workers that send requests, so a holder looks.
const LONGEST_NAP: Nanos = 100 * MILLISECOND;
/// No more of a stall than this is made up for, or the target would get a burst.
const LONGEST_CATCH_UP: Nanos = 20 * MILLISECOND;

pub struct Shared {
    pub origin: Nanos,
    /// The run is over, whatever the clock says.
    pub ended: AtomicBool,
    /// The connections may be closed.
    pub released: AtomicBool,
    pub failure: OnceLock<Predicate>,
}

/// From the start of the warm-up to the end of the window.
pub struct Tally {
    pub held: u64,
    pub reopened: u64,
    pub failed: u64,
    /// Until ready for a request, so with TLS's handshake.
    pub connect: Histogram,
    pub figures: Figures,
}

impl Default for Tally {
    fn default() -> Self {
        Self {
            held: 0,
            reopened: 0,
            failed: 0,
            connect: histogram(3),
            figures: Figures::default(),
        }
    }
}

pub struct Holder<'a> {
    settings: &'a Settings,
    shared: &'a Shared,
    poller: &'a Poller,
    links: Links<'a, ()>,
    wanted: usize,
    random: fastrand::Rng,
    next_opening: Nanos,
    /// Those that the server closed, less those opened since.
    lost: u64,
    tally: Tally,
}

impl<'a> Holder<'a> {
    pub fn new(
        index: usize,
        wanted: usize,
        settings: &'a Settings,
        shared: &'a Shared,
        poller: &'a Poller,
    ) -> Self {
        let seed = settings.arrival_seed();
        Self {
            settings,
            shared,
            poller,
            links: Links::new(settings, poller, index, wanted, settings.flags.timeout),
            wanted,
            random: fastrand::Rng::with_seed(seed.wrapping_add(index as u64)),
            next_opening: shared.origin,
            lost: 0,
            tally: Tally::default(),
        }
    }

    /// Runs the warm-up and the window.
    pub fn hold(&mut self) -> Tally {
        let timeline = self.settings.timeline;
        let end = self.shared.origin + timeline.own_end();
        while clock::now() < end && !self.should_stop() {
            self.turn(end);
        }
        let elapsed = clock::now().min(end).saturating_sub(self.shared.origin);
        self.tally.figures.duration = elapsed.saturating_sub(timeline.warmup);
        // With nothing to send on time, a holder is never the bottleneck.
        self.tally.figures.idle = self.tally.figures.duration;
        let held = self.tally.held;
        let after = Tally {
            held,
            ..Tally::default()
        };
        std::mem::replace(&mut self.tally, after)
    }

    pub fn linger(mut self) {
        while !self.shared.released.load(Relaxed) {
            self.turn(NEVER);
        }
    }

    /// Beside another load, the predicates watch that one.
    fn should_stop(&mut self) -> bool {
        if super::is_only_idle(self.settings) {
            let counters = &self.tally.figures.counters;
            let fired = |all: &[Predicate]| all.iter().copied().find(|one| one.fires(counters));
            if let Some(predicate) = fired(&self.settings.failure_predicates) {
                self.tally.figures.counters[Counter::FailedTerminations] = 1;
                self.shared.failure.get_or_init(|| predicate);
            } else if fired(&self.settings.flags.termination_predicate).is_some() {
                // It opens no more while the other workers finish.
                self.wanted = self.links.count();
                return true;
            }
        }
        self.is_cut_short() || self.shared.ended.load(Relaxed)
    }

    fn is_cut_short(&self) -> bool {
        system::interrupted() || self.shared.failure.get().is_some()
    }

    fn turn(&mut self, until: Nanos) {
        let next = self.open_one();
        let now = clock::now();
        let wake = until.min(next).min(self.links.next_deadline());
        if wake > now {
            self.poller.sleep((wake - now).min(LONGEST_NAP));
        }
        let polled = clock::now();
        let mut events = [Event::EMPTY; EVENTS_AT_A_TURN];
        let ready = self.poller.ready(&mut events);
        for &event in &events[..ready] {
            if let Some(change) = self.links.service(event) {
                self.settle(change);
            }
        }
        while ready < EVENTS_AT_A_TURN
            && let Some(change) = self.links.expire(polled)
        {
            self.settle(change);
        }
    }

    /// Opens a connection if one is missing and due. Returns when the next is.
    fn open_one(&mut self) -> Nanos {
        let now = clock::now();
        if self.links.count() >= self.wanted || self.is_cut_short() {
            return NEVER;
        }
        if let Some(resumes) = self.links.paused_until(now) {
            return resumes;
        }
        if now >= self.next_opening {
            let gap = SECOND as f64 / self.settings.flags.connection_load.idle_rate;
            let due = self.next_opening.max(now.saturating_sub(LONGEST_CATCH_UP));
            self.next_opening = due + (gap * (0.5 + self.random.f64())) as Nanos;
            if let Some(change) = self.links.open(now, ()) {
                self.settle(change);
                return now;
            }
        }
        self.next_opening
    }

    fn settle(&mut self, change: Change<()>) {
        let tally = &mut self.tally;
        match change {
            Change::Established(place) => {
                self.links.keep(place);
                if let Some(link) = self.links.get(place) {
                    link.record(&mut tally.figures);
                    let took = link.established.unwrap_or(link.began) - link.began;
                    tally.connect.saturating_record(took);
                }
                tally.held += 1;
                tally.reopened += u64::from(self.lost > 0);
                self.lost = self.lost.saturating_sub(1);
            }
            Change::Closed(..) => {
                tally.held -= 1;
                tally.figures.counters[Counter::ClosedByServer] += 1;
                self.lost += 1;
            }
            Change::Failed((), failure) => {
                tally.failed += 1;
                failure.record(&mut tally.figures);
            }
            Change::Expired(..) => {
                tally.figures.counters[Counter::ConnectTimeouts] += 1;
                tally.figures.counters[Counter::ConnectionFailure] += 1;
                tally.figures.note_error("connecting timed out");
            }
        }
    }
}
