//! One worker's due times.
//!
//! Requests are laid out by *position*, the expected number of requests since the measured window
//! began, and the stages turn positions into times. So every kind of arrival works with every
//! ramp, errors do not add up, and the warm-up (negative positions) cannot shift the window.

use std::cmp::Reverse;
use std::collections::{BinaryHeap, VecDeque};

use tailwatch_common::clock::{self, NEVER, Nanos, SECOND};

#[derive(clap::ValueEnum, Clone, Copy, Debug, PartialEq)]
pub enum ArrivalProcess {
    Even,
    Poisson,
}

/// A rate that changes in a straight line.
#[derive(Clone, Copy, Debug)]
pub struct Stage {
    pub length: Nanos,
    pub from: f64,
    pub to: f64,
}

impl Stage {
    pub fn constant(length: Nanos, rate: f64) -> Self {
        Self {
            length,
            from: rate,
            to: rate,
        }
    }

    pub fn requests(&self) -> f64 {
        (self.from + self.to) / 2.0 * clock::seconds(self.length)
    }

    fn time_of(&self, position: f64) -> Nanos {
        let seconds = if self.from == self.to || position <= 0.0 {
            position / self.from.max(f64::MIN_POSITIVE)
        } else {
            let slope = (self.to - self.from) / clock::seconds(self.length);
            let rate = (self.from * self.from + 2.0 * slope * position)
                .max(0.0)
                .sqrt();
            2.0 * position / (self.from + rate)
        };
        (seconds * SECOND as f64 + 0.5) as Nanos
    }
}

#[derive(Clone, Debug)]
pub struct Plan {
    /// Runs at the first stage's starting rate.
    pub warmup: Nanos,
    pub stages: Vec<Stage>,
    pub arrival: ArrivalProcess,
    pub burst: u64,
    pub jitter: Nanos,
}

pub struct Schedule<'a> {
    plan: &'a Plan,
    /// The plan's stages, until `change_rate` replaces them.
    stages: Vec<Stage>,
    /// Rates to come, each with when it starts.
    changes: VecDeque<(Nanos, f64)>,
    stagger: f64,
    random: fastrand::Rng,
    end: Nanos,
    position: f64,
    left_in_burst: u64,
    stage: usize,
    stage_position: f64,
    stage_start: Nanos,
    /// The time at `position`, before jitter.
    upcoming: Nanos,
    jittered: BinaryHeap<Reverse<Nanos>>,
    due: Nanos,
}

impl<'a> Schedule<'a> {
    /// Workers are staggered, so that their even schedules together are even too.
    pub fn new(plan: &'a Plan, worker: usize, workers: usize, seed: u64) -> Self {
        let burst = plan.burst as f64;
        let first = -plan.stages[0].from * clock::seconds(plan.warmup);
        let stagger = burst * worker as f64 / workers as f64;
        let mut random = random_for(worker, seed);
        let position = match plan.arrival {
            ArrivalProcess::Even => stagger + ((first - stagger) / burst).ceil() * burst,
            ArrivalProcess::Poisson => first + burst * exponential(&mut random),
        };
        let mut schedule = Self {
            plan,
            stages: plan.stages.clone(),
            changes: VecDeque::new(),
            stagger,
            random,
            end: plan.warmup + plan.stages.iter().map(|stage| stage.length).sum::<Nanos>(),
            position,
            left_in_burst: plan.burst,
            stage: 0,
            stage_position: 0.0,
            stage_start: plan.warmup,
            upcoming: 0,
            jittered: BinaryHeap::new(),
            due: 0,
        };
        schedule.locate();
        schedule.advance();
        schedule
    }

    /// When the next request is due, or `NEVER` after the last.
    pub fn due(&self) -> Nanos {
        self.due
    }

    pub fn advance(&mut self) {
        self.find_due();
        if !self.changes.is_empty() {
            self.apply_changes();
        }
    }

    /// Holds this rate from `start` to the end. What is due before then stays due.
    pub fn change_rate(&mut self, start: Nanos, rate: f64) {
        self.changes.push_back((start, rate));
        self.apply_changes();
    }

    fn apply_changes(&mut self) {
        while let Some(&(start, rate)) = self.changes.front()
            && self.due >= start
        {
            self.changes.pop_front();
            // The part of a gap that is still to run carries over, so changing often adds nothing.
            let stage = self.stages.get(self.stage).or(self.stages.last());
            let gap_left = match stage.map_or(0.0, |stage| stage.from.max(stage.to)) {
                0.0 => self.stagger,
                old => (clock::seconds(self.due - start) * old).min(self.plan.burst as f64),
            };
            let length = self.end.saturating_sub(start);
            self.stages = vec![Stage::constant(length, rate)];
            (self.stage, self.stage_start, self.stage_position) = (0, start, 0.0);
            (self.position, self.left_in_burst) = (gap_left, self.plan.burst);
            self.jittered.clear();
            self.locate();
            self.find_due();
        }
    }

    fn find_due(&mut self) {
        if self.plan.jitter == 0 {
            self.due = self.step();
            return;
        }
        while self.upcoming < self.jittered.peek().map_or(NEVER, |earliest| earliest.0) {
            let time = self.step();
            // Jitter moves no request into or out of the measured window.
            let boundary = if time < self.plan.warmup {
                self.plan.warmup
            } else {
                self.end
            };
            let delay = self.random.u64(..self.plan.jitter.min(boundary - time));
            self.jittered.push(Reverse(time + delay));
        }
        self.due = self.jittered.pop().map_or(NEVER, |earliest| earliest.0);
    }

    fn step(&mut self) -> Nanos {
        let time = self.upcoming;
        self.left_in_burst -= 1;
        if self.left_in_burst == 0 {
            self.left_in_burst = self.plan.burst;
            let gap = match self.plan.arrival {
                ArrivalProcess::Even => 1.0,
                ArrivalProcess::Poisson => exponential(&mut self.random),
            };
            self.position += gap * self.plan.burst as f64;
            self.locate();
        }
        time
    }

    fn locate(&mut self) {
        if self.position < 0.0 {
            let early = -self.position / self.plan.stages[0].from * SECOND as f64;
            self.upcoming = self
                .plan
                .warmup
                .saturating_sub(((early + 0.5) as Nanos).max(1));
            return;
        }
        while let Some(stage) = self.stages.get(self.stage) {
            let position = self.position - self.stage_position;
            let offset = stage.time_of(position);
            // The margin keeps rounding from fitting one request too many into a stage.
            if position < stage.requests() - 1e-7 && offset < stage.length {
                self.upcoming = self.stage_start + offset;
                return;
            }
            self.stage_position += stage.requests();
            self.stage_start += stage.length;
            self.stage += 1;
        }
        self.upcoming = NEVER;
    }
}

/// A worker's own stream of random numbers.
pub fn random_for(worker: usize, seed: u64) -> fastrand::Rng {
    let mut random = fastrand::Rng::with_seed(seed);
    for _ in 0..=worker {
        random = fastrand::Rng::with_seed(random.u64(..));
    }
    random
}

fn exponential(random: &mut fastrand::Rng) -> f64 {
    -(1.0 - random.f64()).ln()
}
