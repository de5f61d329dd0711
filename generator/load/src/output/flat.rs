//! Nighthawk's line formats: dotted, CSV and Prometheus. Their times are in microseconds.

use std::collections::BTreeMap;

use tailwatch_common::clock::{self, MICROSECOND, MILLISECOND, SECOND};

use super::statistic::{Statistic, scopes, statistics};
use crate::results::SideResults;
use crate::results::stats::Stats;

const QUANTILES: [f64; 9] = [0.0, 0.5, 0.75, 0.8, 0.9, 0.95, 0.99, 0.999, 1.0];

fn scaled(statistic: &Statistic, value: f64) -> f64 {
    if statistic.is_time {
        value.round() / MICROSECOND as f64
    } else {
        value
    }
}

fn summary(statistic: &Statistic) -> [(&'static str, f64); 4] {
    [
        ("mean", statistic.mean),
        ("pstdev", statistic.deviation),
        ("min", statistic.min as f64),
        ("max", statistic.max as f64),
    ]
}

pub fn dotted(side: &SideResults) -> Vec<String> {
    let mut lines = Vec::new();
    for (scope, stats) in scopes(side) {
        for statistic in statistics(stats) {
            let prefix = format!("{scope}.{}", statistic.id);
            lines.push(format!("{prefix}.samples: {}", statistic.count));
            for (name, value) in summary(&statistic) {
                let value = scaled(&statistic, value) as u64;
                lines.push(format!("{prefix}.{name}: {value}"));
            }
            for row in statistic.rows_near(&QUANTILES) {
                let permille = (row.quantile * 1000.0 + 1e-6) as u32;
                let prefix = format!("{prefix}.permilles-{permille}");
                lines.push(format!("{prefix}.count: {}", row.count));
                let microseconds = row.value / MICROSECOND;
                lines.push(format!("{prefix}.microseconds: {microseconds}"));
            }
        }
        for (name, value) in stats.counters.named() {
            lines.push(format!("{scope}.{name}:{value}"));
        }
    }
    lines
}

pub fn csv(side: &SideResults) -> Vec<String> {
    let mut lines = Vec::new();
    for statistic in &with_samples(&side.total) {
        let show = |value: f64| match value as u64 {
            time if statistic.is_time => {
                let (milli, micro) = (time / MILLISECOND % 1000, time / MICROSECOND % 1000);
                format!("{}s {milli:03}ms {micro:03}us", time / SECOND)
            }
            _ => value.to_string(),
        };
        let [mean, deviation, min, max] = summary(statistic).map(|(_, value)| show(value));
        lines.push(format!("{} ({} samples)", statistic.id, statistic.count));
        lines.push("Min,Mean,Max,Pstdev".into());
        lines.push(format!("{min},{mean},{max},{deviation}"));
        if statistic.is_time {
            lines.push("Percentile,Count,Value(microseconds),Value".into());
        }
        for row in statistic.rows_near(&QUANTILES[1..8]) {
            let (micro, shown) = (row.value / MICROSECOND, show(row.value as f64));
            lines.push(format!("{},{},{micro},{shown}", row.quantile, row.count));
        }
        lines.push(String::new());
    }
    lines.push("Counter,Value,Per second".into());
    let seconds = clock::seconds(side.total.duration.max(1));
    let counter = |(name, value)| format!("{name},{value},{:.2}", value as f64 / seconds);
    lines.extend(side.total.counters.named().map(counter));
    lines
}

pub fn prometheus(side: &SideResults) -> Vec<String> {
    let metric = |id: &str| format!("nighthawk_{}", id.replace('.', "_"));
    let mut families = BTreeMap::new();
    let mut add = |family: &str, kind: &str, sample: String| {
        let start = || vec![format!("# TYPE {family} {kind}")];
        families
            .entry(family.to_owned())
            .or_insert_with(start)
            .push(format!("{family}{sample}"));
    };
    for (scope, stats) in scopes(side) {
        let scope = scope.replace('\\', r"\\").replace('"', "\\\"");
        let label = format!("scope=\"{scope}\"");
        for (name, value) in stats.counters.named() {
            add(&metric(name), "counter", format!("{{{label}}} {value}"));
        }
        for statistic in &with_samples(stats) {
            let family = metric(statistic.id);
            for row in statistic.rows_near(&QUANTILES) {
                let value = scaled(statistic, row.value as f64);
                let sample = format!("{{{label},quantile=\"{}\"}} {value}", row.quantile);
                add(&family, "summary", sample);
            }
            let sum = scaled(statistic, statistic.mean * statistic.count as f64);
            let count = statistic.count;
            add(&family, "summary", format!("_count{{{label}}} {count}"));
            add(&family, "summary", format!("_sum{{{label}}} {sum}"));
            for (name, value) in summary(statistic) {
                let sample = format!("{{{label}}} {}", scaled(statistic, value));
                add(&format!("{family}_{name}"), "gauge", sample);
            }
        }
    }
    families.into_values().flatten().collect()
}

fn with_samples(stats: &Stats) -> Vec<Statistic> {
    let mut statistics = statistics(stats);
    statistics.retain(|statistic| statistic.count > 0);
    statistics
}
