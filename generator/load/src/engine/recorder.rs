//! Records what happened to each request.

use std::collections::HashMap;

use tailwatch_common::clock::Nanos;

use crate::protocols::checks::CheckResult;
use crate::protocols::{Attempt, Ending, Outcome};
use crate::requests::mix::{MAX_NAMES, RequestKind};
use crate::results::counters::Counter;
use crate::results::samples::{Sample, Samples};
use crate::results::seconds::{SecondCounter, Series};
use crate::results::stats::{Stats, Timing};
use crate::results::traces::Span;
use crate::settings::Settings;
use crate::tracing::SpanSender;

/// The kind under which replayed requests that have no name are counted.
pub const UNNAMED_KIND: u8 = u8::MAX;
/// Stands for every name that a feed brings beyond the limit.
const OTHER_NAMES: &str = "(other)";

pub struct Recorder<'a> {
    pub stats: Stats,
    /// Outcomes that connections have reported, and that are not recorded yet.
    pub outcomes: Vec<Outcome>,
    /// False during the warm-up, when bytes are not counted.
    pub in_window: bool,
    /// For each request name that a feed has used, its index in `stats.named`.
    kinds: HashMap<String, u8>,
    span_sender: Option<SpanSender>,
    pub seconds: SecondCounter<'a>,
    warmup: Nanos,
}

impl<'a> Recorder<'a> {
    pub fn new(
        series: &'a Series,
        worker: usize,
        settings: &Settings,
        kinds: &[RequestKind],
        span_sender: Option<SpanSender>,
    ) -> Self {
        let mut stats = Stats::with_room();
        stats.samples = (settings.flags.load.samples).map(|limit| Samples::new(limit as usize));
        let names = kinds.iter().filter_map(|kind| kind.name.clone());
        stats.named = names.map(|name| (name, Stats::with_room())).collect();
        Self {
            stats,
            kinds: HashMap::new(),
            span_sender,
            outcomes: Vec::new(),
            in_window: false,
            seconds: SecondCounter::new(series, worker, &settings.timeline),
            warmup: settings.timeline.warmup,
        }
    }

    /// Returns the kind under which a feed's request is counted, adding one for a new name.
    pub fn kind_for(&mut self, name: Option<String>) -> u8 {
        let Some(mut name) = name else {
            return UNNAMED_KIND;
        };
        // Names are printed as they are, one to a line.
        name.retain(|character| !character.is_control());
        if self.kinds.len() >= MAX_NAMES && !self.kinds.contains_key(&name) {
            name = OTHER_NAMES.into();
        }
        let named = &mut self.stats.named;
        *self.kinds.entry(name).or_insert_with_key(|name| {
            named.push((name.clone(), Stats::default()));
            (named.len() - 1) as u8
        })
    }

    /// Applies `entry` to the side's stats and to those of the request's name, unless it is
    /// warm-up.
    #[inline]
    fn update_stats(&mut self, attempt: &Attempt, entry: impl Fn(&mut Stats)) {
        if attempt.measured {
            entry(&mut self.stats);
            if let Some((_, named)) = self.stats.named.get_mut(usize::from(attempt.kind)) {
                entry(named);
            }
        }
    }

    /// `lateness` is the generator's share of the wait; there is none without a schedule.
    pub fn sent(&mut self, attempt: &Attempt, lateness: Option<Nanos>) {
        self.update_stats(attempt, |stats| {
            stats.counters[Counter::Requests] += 1;
            stats.counters[Counter::Retries] += u64::from(attempt.resent);
        });
        self.stats.warmup_sent += u64::from(!attempt.measured);
        if let (Some(samples), Some(lateness)) = (&mut self.stats.samples, lateness) {
            samples.record_lateness(attempt.due, lateness);
        }
        if !attempt.measured || attempt.resent {
            return;
        }
        self.stats.record(Timing::Queue, attempt.queued);
        if let Some(lateness) = lateness {
            self.stats.record_wait(attempt.waited, lateness);
        }
    }

    /// The server never processed it, so it counts as not sent yet.
    pub fn refused(&mut self, attempt: &Attempt) {
        self.update_stats(attempt, |stats| stats.counters[Counter::Requests] -= 1);
        self.stats.warmup_sent -= u64::from(!attempt.measured);
    }

    /// Counts a request that was never sent. If `waited` is given, it is recorded as the latency.
    pub fn unsent(&mut self, attempt: &Attempt, waited: Option<Nanos>) {
        self.update_stats(attempt, |stats| {
            stats.counts.unsent += 1;
            if let Some(waited) = waited {
                stats.record(Timing::ScheduledToResponse, waited);
            }
        });
        if let Some(waited) = waited.filter(|_| attempt.measured) {
            self.sample(attempt, waited, None);
        }
    }

    fn sample(&mut self, attempt: &Attempt, latency: Nanos, first_byte: Option<Nanos>) {
        if let Some(samples) = &mut self.stats.samples {
            samples.record(Sample {
                due: attempt.due,
                latency,
                first_byte,
                kind: attempt.kind,
            });
        }
    }

    pub fn ended(
        &mut self,
        Outcome {
            attempt,
            ending,
            at,
        }: &Outcome,
        verdict: CheckResult,
    ) {
        if !attempt.measured {
            return;
        }
        let latency = at.saturating_sub(attempt.sent);
        self.seconds.current.errors += u64::from(!verdict.succeeded);
        match ending {
            Ending::Replied(reply) => {
                self.update_stats(attempt, |stats| {
                    stats.record_reply(reply, verdict, attempt, latency)
                });
                self.seconds.current.completed += 1;
            }
            Ending::TimedOut => self.update_stats(attempt, |stats| {
                stats.record_latency(attempt, latency);
                stats.counts.timed_out += 1;
                stats.counters[Counter::Timeouts] += 1;
            }),
            Ending::Unfinished => self.update_stats(attempt, |stats| {
                stats.record_latency(attempt, latency);
                stats.counts.unfinished += 1;
            }),
            Ending::Reset(cause) => return self.failed(attempt, cause),
            Ending::Refused { .. } => {
                return self.failed(attempt, "the server kept refusing the stream");
            }
        }
        self.update_stats(attempt, |stats| {
            stats.record(Timing::ScheduledToResponse, attempt.waited + latency);
        });
        self.seconds.current.latency.saturating_record(latency);
        let first_byte = match ending {
            Ending::Replied(reply) => Some(reply.first_byte.saturating_sub(attempt.sent)),
            _ => None,
        };
        self.sample(attempt, attempt.waited + latency, first_byte);
    }

    /// A failure records no latency, because fast failures would make the target look faster.
    fn failed(&mut self, attempt: &Attempt, cause: &str) {
        self.update_stats(attempt, |stats| {
            stats.counts.failed += 1;
            stats.counters[Counter::StreamResets] += 1;
        });
        if !cause.is_empty() {
            self.stats.note_error(cause);
        }
    }

    pub fn traced(&mut self, attempt: &Attempt, mut span: Span) {
        let named = self.stats.named.get(usize::from(attempt.kind));
        span.name = named.map(|(name, _)| name.clone());
        self.stats.traces.record(&span);
        if let Some(span_sender) = &self.span_sender {
            span_sender.offer(span);
        }
    }

    pub fn close(mut self, side_end: Nanos) -> Stats {
        self.seconds.finish();
        self.stats.finish();
        for (_, named) in &mut self.stats.named {
            named.finish();
        }
        self.stats.duration = side_end.saturating_sub(self.warmup);
        self.stats
    }
}
