//! Nighthawk's line formats: dotted, CSV and Prometheus. Their times are in microseconds.

use std::collections::BTreeMap;

use super::statistic::{Statistic, scopes, statistics};
use crate::clock::{self, MICROSECOND, MILLISECOND, SECOND};
use crate::results::SideResults;

const QUANTILES: [f64; 9] = [0.0, 0.5, 0.75, 0.8, 0.9, 0.95, 0.99, 0.999, 1.0];

fn scaled(statistic: &Statistic, value: f64) -> f64 {
    if statistic.is_time {
        value.round() / MICROSECOND as f64
    } else {
        value
    }
}

fn summary(statistic: &Statistic) -> [(&'static str, f64); 4] {
    let Statistic {
        mean,
        deviation,
        min,
        max,
        ..
    } = *statistic;
    [
        ("mean", mean),
        ("pstdev", deviation),
        ("min", min as f64),
        ("max", max as f64),
    ]
}

pub fn dotted(side: &SideResults) -> Vec<String> {
    let mut lines = Vec::new();
    for (scope, figures) in scopes(side) {
        for statistic in statistics(figures) {
            let prefix = format!("{scope}.{}", statistic.id);
            lines.push(format!("{prefix}.samples: {}", statistic.count));
            for (name, value) in summary(&statistic) {
                lines.push(format!(
                    "{prefix}.{name}: {}",
                    scaled(&statistic, value) as u64
                ));
            }
            for row in statistic.rows_near(&QUANTILES) {
                let prefix = format!(
                    "{prefix}.permilles-{}",
                    (row.quantile * 1000.0 + 1e-6) as u32
                );
                lines.push(format!("{prefix}.count: {}", row.count));
                lines.push(format!(
                    "{prefix}.microseconds: {}",
                    row.value / MICROSECOND
                ));
            }
        }
        lines.extend(
            figures
                .counters
                .named()
                .map(|(name, value)| format!("{scope}.{name}:{value}")),
        );
    }
    lines
}

pub fn csv(side: &SideResults) -> Vec<String> {
    let mut lines = Vec::new();
    for statistic in statistics(&side.total)
        .iter()
        .filter(|statistic| statistic.count > 0)
    {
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
    for (scope, figures) in scopes(side) {
        let scope = scope.replace('\\', r"\\").replace('"', "\\\"");
        let label = format!("scope=\"{scope}\"");
        for (name, value) in figures.counters.named() {
            add(&metric(name), "counter", format!("{{{label}}} {value}"));
        }
        for statistic in statistics(figures)
            .iter()
            .filter(|statistic| statistic.count > 0)
        {
            let family = metric(statistic.id);
            for row in statistic.rows_near(&QUANTILES) {
                let value = scaled(statistic, row.value as f64);
                add(
                    &family,
                    "summary",
                    format!("{{{label},quantile=\"{}\"}} {value}", row.quantile),
                );
            }
            let sum = scaled(statistic, statistic.mean * statistic.count as f64);
            add(
                &family,
                "summary",
                format!("_count{{{label}}} {}", statistic.count),
            );
            add(&family, "summary", format!("_sum{{{label}}} {sum}"));
            for (name, value) in summary(statistic) {
                let sample = format!("{{{label}}} {}", scaled(statistic, value));
                add(&format!("{family}_{name}"), "gauge", sample);
            }
        }
    }
    families.into_values().flatten().collect()
}
