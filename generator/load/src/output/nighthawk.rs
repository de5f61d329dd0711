//! Nighthawk's JSON, which follows protobuf's: 64-bit integers and durations are strings.

use serde_json::{Map, Value, json};

use super::statistic::{Statistic, scopes, statistics};
use crate::clock::{NEVER, Nanos, SECOND};
use crate::config::flags::spelling;
use crate::config::settings::Settings;
use crate::results::Results;
use crate::results::counters::Predicate;

pub fn report(settings: &Settings, results: &Results) -> Value {
    let scopes = scopes(&results.sides[0])
        .into_iter()
        .map(|(name, figures)| {
            let counter =
                |(name, value): (_, u64)| json!({"name": name, "value": value.to_string()});
            json!({
                "name": name,
                "statistics": Value::from_iter(statistics(figures).iter().map(statistic)),
                "counters": Value::from_iter(figures.counters.named().map(counter)),
                "execution_duration": duration(figures.duration),
                "execution_start": timestamp(results.started + settings.timeline.warmup),
                "user_defined_outputs": [],
            })
        });
    let number = |text: &str| text.parse::<u32>().unwrap_or_default();
    json!({
        "timestamp": timestamp(results.started),
        "options": options(settings),
        "results": Value::from_iter(scopes),
        "version": {"version": {
            "major_number": number(env!("CARGO_PKG_VERSION_MAJOR")),
            "minor_number": number(env!("CARGO_PKG_VERSION_MINOR")),
            "patch": number(env!("CARGO_PKG_VERSION_PATCH")),
        }},
    })
}

/// Request headers are left out, since they may hold credentials.
fn options(settings: &Settings) -> Value {
    let flags = &settings.flags;
    let predicates = |predicates: &[Predicate]| {
        Map::from_iter(
            predicates
                .iter()
                .map(|p| (p.name().into(), p.limit.to_string().into())),
        )
    };
    let mut options = json!({
        "connections": settings.limits.connections,
        "concurrency": flags.concurrency,
        "timeout": duration(flags.timeout),
        "protocol": spelling(settings.protocol).to_uppercase(),
        "open_loop": flags.open_loop,
        "prefetch_connections": flags.prefetch_connections,
        "simple_warmup": flags.simple_warmup,
        "burst_size": flags.burst_size,
        "jitter_uniform": duration(flags.jitter_uniform),
        "max_pending_requests": flags.max_pending_requests,
        "sequencer_idle_strategy": spelling(flags.sequencer_idle_strategy).to_uppercase(),
        "termination_predicates": predicates(&flags.termination_predicate),
        "failure_predicates": predicates(&settings.failure_predicates),
        "labels": flags.label,
        "uri": settings.targets[0].url,
    });
    if let Some(rate) = requested_rate(settings) {
        options["requests_per_second"] = whole_if_possible(rate);
    }
    match settings.timeline.duration {
        NEVER => options["no_duration"] = true.into(),
        length => options["duration"] = duration(length).into(),
    }
    options
}

/// One worker's mean rate; none when flat out.
pub fn requested_rate(settings: &Settings) -> Option<f64> {
    let share = |length| length as f64 / settings.timeline.duration as f64;
    let stages = settings.plan.as_ref()?.stages.iter();
    Some(
        stages
            .map(|stage| (stage.from + stage.to) / 2.0 * share(stage.length))
            .sum(),
    )
}

pub fn whole_if_possible(number: f64) -> Value {
    if number.fract() == 0.0 {
        (number as u64).into()
    } else {
        number.into()
    }
}

fn statistic(statistic: &Statistic) -> Value {
    let Statistic {
        id,
        count,
        mean,
        deviation,
        min,
        max,
        ..
    } = *statistic;
    if !statistic.is_time {
        return json!({
            "id": id,
            "count": count.to_string(),
            "percentiles": [],
            "raw_mean": mean,
            "raw_pstdev": deviation,
            "raw_min": min.to_string(),
            "raw_max": max.to_string(),
        });
    }
    let rows = statistic.rows.iter().map(|row| {
        json!({
            "percentile": whole_if_possible(row.quantile),
            "count": row.count.to_string(),
            "duration": duration(row.value),
        })
    });
    json!({
        "id": id,
        "count": count.to_string(),
        "mean": duration(mean.round() as Nanos),
        "pstdev": duration(deviation.round() as Nanos),
        "min": duration(min),
        "max": duration(max),
        "percentiles": Value::from_iter(rows),
    })
}

pub fn duration(time: Nanos) -> String {
    format!("{}{}s", time / SECOND, fraction(time))
}

/// RFC 3339, in UTC.
pub fn timestamp(unix: Nanos) -> String {
    // SAFETY: a zeroed `tm` is valid, and both pointers outlive the call.
    let parts = unsafe {
        let mut parts = std::mem::zeroed();
        libc::gmtime_r(&((unix / SECOND) as _), &mut parts);
        parts
    };
    let libc::tm {
        tm_year,
        tm_mon,
        tm_mday,
        tm_hour,
        tm_min,
        tm_sec,
        ..
    } = parts;
    let date = format!("{}-{:02}-{tm_mday:02}", tm_year + 1900, tm_mon + 1);
    format!(
        "{date}T{tm_hour:02}:{tm_min:02}:{tm_sec:02}{}Z",
        fraction(unix)
    )
}

/// None, three, six or nine digits.
fn fraction(time: Nanos) -> String {
    let digits = format!(".{:09}", time % SECOND);
    digits.trim_end_matches("000").trim_end_matches('.').into()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn times_are_written_as_protobuf_writes_them() {
        let written = [0, 2_000_000, 4_000, 438_127, 100 * SECOND].map(duration);
        assert_eq!(
            written,
            ["0s", "0.002s", "0.000004s", "0.000438127s", "100s"]
        );
        assert_eq!(
            timestamp(1_234_567_891_567_000_000),
            "2009-02-13T23:31:31.567Z"
        );
    }
}
