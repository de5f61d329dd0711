//! Which request a side sends next, and when it is due.

use std::time::Instant;

use super::intake::Intake;
use crate::clock::{MILLISECOND, NEVER, Nanos};
use crate::config::flags::Protocol;
use crate::config::mix::Kind;
use crate::config::settings::Settings;
use crate::feed::{Fed, Feed};
use crate::pacing::{Picker, Schedule, random_for};

/// A feed that delivers a request later than this after it was due has held it up.
const FEED_GRACE: Nanos = MILLISECOND;

/// What a request is, before it has a flight.
pub enum Order {
    Kind(u8),
    Fed { request: Box<Fed>, starved: bool },
}

pub struct Source<'a> {
    kinds: &'a [Kind],
    /// None when flat out.
    schedule: Option<Schedule<'a>>,
    /// None with a single kind.
    picker: Option<Picker>,
    kind: u8,
    intake: Option<Box<Intake>>,
    end: Nanos,
    due: Nanos,
}

impl<'a> Source<'a> {
    /// Nothing random depends on the side, so both get the same requests at the same times.
    pub fn new(
        settings: &'a Settings,
        kinds: &'a [Kind],
        feed: Option<Feed>,
        worker: usize,
    ) -> Self {
        let seed = settings.arrival_seed();
        let schedule = |plan| Schedule::new(plan, worker, settings.workers, seed);
        let weights: Vec<_> = kinds.iter().map(|kind| kind.weight).collect();
        let mut picker =
            (kinds.len() > 1).then(|| Picker::new(&weights, random_for(worker, seed).fork()));
        let mut source = Self {
            kinds,
            schedule: settings.plan.as_ref().map(schedule),
            kind: picker.as_mut().map_or(0, Picker::pick),
            picker,
            intake: feed.map(|feed| Intake::new(feed).into()),
            end: settings.timeline.own_end(),
            due: NEVER,
        };
        source.find_due();
        source
    }

    pub fn is_paced(&self) -> bool {
        self.schedule.is_some()
    }

    /// When the next request is due. `NEVER` when flat out, or when there is none in hand.
    pub fn due(&self) -> Nanos {
        self.due
    }

    pub fn has_next(&self) -> bool {
        self.intake
            .as_ref()
            .is_none_or(|intake| intake.next.is_some())
    }

    pub fn is_waiting(&self) -> bool {
        self.intake
            .as_ref()
            .is_some_and(|intake| intake.is_waiting())
    }

    /// Whether its feed has ended, and every request has been taken.
    pub fn is_spent(&self) -> bool {
        !self.has_next() && !self.is_waiting()
    }

    pub fn error(&self) -> Option<&String> {
        self.intake.as_ref()?.error.as_ref()
    }

    /// That of the next request.
    pub fn protocol(&self) -> Protocol {
        self.kinds[usize::from(self.kind)].template.protocol
    }

    /// There must be a next request.
    pub fn take(&mut self) -> Order {
        let order = match &mut self.intake {
            None => Order::Kind(self.kind),
            Some(intake) => {
                let request = intake.next.take().expect("the caller saw one").into();
                let starved = match self.schedule {
                    Some(_) => intake.missed.is_some_and(|at| at > self.due + FEED_GRACE),
                    None => intake.missed.take().is_some(),
                };
                intake.poll();
                Order::Fed { request, starved }
            }
        };
        if let Some(picker) = &mut self.picker {
            self.kind = picker.pick();
        }
        self.schedule.as_mut().map(Schedule::advance);
        self.find_due();
        order
    }

    /// Looks for a request from a feed that had none. There is room to send one since `wanted`.
    pub fn poll(&mut self, wanted: Option<Nanos>) {
        if let Some(intake) = &mut self.intake {
            intake.poll();
            if intake.is_waiting() {
                intake.missed = wanted.or(intake.missed);
            }
            self.find_due();
        }
    }

    /// For after the load, when waiting disturbs nothing.
    pub fn wait_until(&mut self, deadline: Instant) {
        if let Some(intake) = &mut self.intake {
            intake.wait_until(deadline);
            self.find_due();
        }
    }

    /// When the schedule wants a request that the feed has not delivered.
    pub fn unfed_due(&self) -> Nanos {
        let schedule = self.schedule.as_ref().filter(|_| self.is_waiting());
        schedule.map_or(NEVER, Schedule::due)
    }

    pub fn skip_unfed(&mut self) {
        self.schedule.as_mut().map(Schedule::advance);
    }

    pub fn change_rate(&mut self, start: Nanos, rate: f64) {
        if let Some(schedule) = &mut self.schedule {
            schedule.change_rate(start, rate);
            self.find_due();
        }
    }

    fn find_due(&mut self) {
        let scheduled = self.schedule.as_ref().map_or(NEVER, Schedule::due);
        self.due = match self.intake.as_deref() {
            None => scheduled,
            Some(intake) => match &intake.next {
                Some(_) if !intake.is_timed() => scheduled,
                Some(fed) if fed.at < self.end => fed.at,
                _ => NEVER,
            },
        };
    }
}
