//! Fortio's JSON, with numbers as numbers so that Fortio's own report viewer reads it.

use serde_json::{Map, Value, json};

use super::nighthawk::{duration, requested_rate, timestamp, whole_if_possible};
use super::statistic::Statistic;
use crate::clock::{NEVER, SECOND};
use crate::config::settings::Settings;
use crate::results::Results;
use crate::results::counters::Counter;
use crate::results::figures::Timing;

const PERCENTILES: [f64; 7] = [50.0, 75.0, 80.0, 90.0, 95.0, 99.0, 99.9];

pub fn report(settings: &Settings, results: &Results) -> Value {
    let side = &results.sides[0];
    let figures = &side.total;
    let latency = &figures[Timing::RequestToResponse];
    let mut durations = histogram(&Statistic::of_times("", latency));
    let percentiles = PERCENTILES
        .iter()
        .filter(|_| !latency.is_empty())
        .map(|&percentile| {
            let value = latency.value_at_percentile(percentile) as f64 / SECOND as f64;
            json!({"Percentile": whole_if_possible(percentile), "Value": value})
        });
    durations["Percentiles"] = percentiles.collect();
    // Statuses are counted by class. Fortio's -1 is a request that got no reply.
    let codes = [
        ("100", figures.counters[Counter::Http1xx]),
        ("200", figures.counters[Counter::Http2xx]),
        ("300", figures.counters[Counter::Http3xx]),
        ("400", figures.counters[Counter::Http4xx]),
        ("500", figures.counters[Counter::Http5xx]),
        ("600", figures.counters[Counter::HttpOther]),
        ("-1", figures.sent() - figures.counts.completed),
    ];
    let codes = codes.into_iter().filter(|(_, count)| *count > 0);
    let rate = requested_rate(settings).map(|rate| rate * settings.workers as f64);
    json!({
        "RunType": "HTTP",
        "Labels": settings.flags.label.join(" "),
        "StartTime": timestamp(results.started + settings.timeline.warmup),
        "RequestedQPS": rate.map_or("max".into(), |rate| rate.to_string()),
        "RequestedDuration": match settings.timeline.duration {
            NEVER => "until stop".into(),
            length => duration(length),
        },
        "ActualQPS": figures.throughput(),
        "ActualDuration": figures.duration,
        "NumThreads": settings.workers * settings.limits.connections,
        "Version": env!("CARGO_PKG_VERSION"),
        "DurationHistogram": durations,
        "Jitter": settings.flags.jitter_uniform > 0,
        "RetCodes": Map::from_iter(codes.map(|(code, count)| (code.into(), count.into()))),
        "Sizes": histogram(&Statistic::of_sizes("", &figures.body_sizes)),
        "HeaderSizes": histogram(&Statistic::of_sizes("", &figures.header_sizes)),
        "URL": side.url,
        "SocketCount": figures.counters[Counter::Connections],
        "BytesSent": figures.counters[Counter::BytesSent],
        "BytesReceived": figures.counters[Counter::BytesReceived],
    })
}

fn histogram(statistic: &Statistic) -> Value {
    let scale = if statistic.is_time {
        SECOND as f64
    } else {
        1.0
    };
    let (mut start, mut below) = (statistic.min, 0);
    let mut buckets = Vec::new();
    for row in &statistic.rows {
        if row.count > below {
            buckets.push(json!({
                "Start": start as f64 / scale,
                "End": row.value as f64 / scale,
                "Percent": 100.0 * row.count as f64 / statistic.count as f64,
                "Count": row.count - below,
            }));
            (start, below) = (row.value, row.count);
        }
    }
    json!({
        "Count": statistic.count,
        "Min": statistic.min as f64 / scale,
        "Max": statistic.max as f64 / scale,
        "Sum": statistic.mean * statistic.count as f64 / scale,
        "Avg": statistic.mean / scale,
        "StdDev": statistic.deviation / scale,
        "Data": buckets,
        "Percentiles": [],
    })
}
