//! One rate's run, judged against the limits.

use super::limits::{Bound, Limits, Statistic};
use crate::clock::{self, Nanos};
use crate::results::Results;
use crate::results::figures::Timing;

pub struct Step {
    /// For each worker.
    pub rate: f64,
    /// Successes a second, over all workers.
    pub achieved: f64,
    pub p50: Option<Nanos>,
    pub p99: Option<Nanos>,
    pub error_rate: f64,
    pub met: bool,
    /// Whether the generator accounts for every limit that was broken.
    pub generator_gave_out: bool,
}

impl Step {
    pub fn judge(rate: f64, limits: &Limits, results: &Results) -> Self {
        let side = &results.sides[0];
        let figures = &side.total;
        let latency = &figures[Timing::ScheduledToResponse];
        let share = |count: u64| count as f64 / figures.planned().max(1) as f64;
        let failures = figures.sent() - figures.counts.succeeded;
        // The end of the window may cut off each worker's last request.
        let unsent = (figures.counts.unsent).saturating_sub(side.workers.len() as u64);
        let error_rate = share(failures + unsent);
        let answered = figures.counts.succeeded > 0;
        let errors_met = answered && limits.errors.admits(error_rate);
        let too_slow =
            |(statistic, bound): &&(Statistic, Bound)| !bound.admits(statistic.of(latency));
        let broken: Vec<_> = limits.latencies.iter().filter(too_slow).collect();
        let met = errors_met && broken.is_empty();

        let reported = |codes: &[&str]| {
            let mut problems = results.problems.iter();
            problems.any(|problem| codes.contains(&problem.code))
        };
        let overworked = reported(&["cpu"]);
        let errors_explained = errors_met
            || (limits.errors.admits(share(failures))
                && (overworked || 2 * figures.lost_to_stalls > figures.counts.unsent));
        let latencies_explained = broken.iter().all(|(statistic, bound)| {
            let late = 2.0 * statistic.of(&figures[Timing::Lateness]) > statistic.of(latency);
            (overworked || late) && bound.admits(statistic.of(&figures[Timing::RequestToResponse]))
        });
        let starved = reported(&["ports", "descriptors"]);
        let at = |quantile| (!latency.is_empty()).then(|| latency.value_at_quantile(quantile));
        Self {
            rate,
            achieved: figures.counts.succeeded as f64 / clock::seconds(figures.duration.max(1)),
            p50: at(0.5),
            p99: at(0.99),
            error_rate,
            met,
            generator_gave_out: !met && (starved || (errors_explained && latencies_explained)),
        }
    }
}
