//! Our own format: whole histograms, figures by the second, and validity.

use base64::Engine;
use hdrhistogram::serialization::{Serializer, V2DeflateSerializer};
use serde_json::{Map, Value, json};

use crate::config::settings::Settings;
use crate::results::figures::{self, Figures, Histogram, Timing};
use crate::results::seconds::Second;
use crate::results::validity::Blame;
use crate::results::{Results, SideResults};

const VERSION: u32 = 1;

pub const HISTOGRAMS: [(&str, Timing); 8] = [
    ("request_to_response", Timing::RequestToResponse),
    ("scheduled_to_response", Timing::ScheduledToResponse),
    ("lateness", Timing::Lateness),
    ("blocking", Timing::Blocking),
    ("connect", Timing::Connect),
    ("handshake", Timing::Handshake),
    ("first_byte", Timing::FirstByte),
    ("origin", Timing::Origin),
];

pub fn report(settings: &Settings, results: &Results) -> Value {
    let problems = results.problems.iter().map(|problem| {
        json!({
            "code": problem.code,
            "blame": if problem.blame == Blame::Generator { "generator" } else { "target" },
            "invalidates": problem.invalidates,
            "side": problem.side,
            "message": problem.message,
        })
    });
    json!({
        "format": "tailwatch-load",
        "version": VERSION,
        "started_unix_ns": results.started,
        "interrupted": results.interrupted,
        "failure_predicate": results.failure.map(|predicate| predicate.to_string()),
        "seed": settings.seed,
        "labels": settings.flags.label,
        "validity": {"valid": results.valid(), "problems": Value::from_iter(problems)},
        "sides": Value::from_iter(results.sides.iter().map(side)),
    })
}

fn side(side: &SideResults) -> Value {
    let mut report = figures(&side.total);
    let workers = match side.workers.len() {
        1 => vec![report.clone()],
        _ => side.workers.iter().map(figures).collect(),
    };
    report["url"] = side.url.as_str().into();
    report["seconds"] = side.seconds.iter().map(Second::json).collect();
    report["workers"] = workers.into();
    if !side.total.named.is_empty() {
        let named = side.total.named.iter();
        report["requests"] = named.map(|(name, named)| (name, request(named))).collect();
    }
    for section in &side.sections {
        report[section.name] = section.json.clone();
    }
    report
}

fn figures(figures: &Figures) -> Value {
    let mut report = request(figures);
    report["duration_ns"] = figures.duration.into();
    report["warmup_sent"] = figures.warmup_sent.into();
    report["idle_ns"] = figures.idle.min(figures.duration).into();
    report
}

/// The figures that a single named request has too.
fn request(figures: &Figures) -> Value {
    let counters = figures
        .counters
        .named()
        .map(|(name, value)| (name.into(), value.into()));
    let recorded = HISTOGRAMS
        .iter()
        .filter(|(_, timing)| !figures[*timing].is_empty());
    let histograms = recorded.map(|&(name, timing)| (name.into(), encode(&figures[timing]).into()));
    json!({
        "counts": {
            "planned": figures.planned(),
            "sent": figures.sent(),
            "unsent": figures.counts.unsent,
            "completed": figures.counts.completed,
            "succeeded": figures.counts.succeeded,
            "failed": figures.counts.failed,
            "timed_out": figures.counts.timed_out,
            "unfinished": figures.counts.unfinished,
        },
        "counters": Map::from_iter(counters),
        "body_bytes": figures.body_sizes.total(),
        "histograms": Map::from_iter(histograms),
    })
}

/// HdrHistogram's compressed V2 encoding, in base64.
pub fn encode(histogram: &Histogram) -> String {
    // Some readers merge only histograms with the same bounds.
    let mut whole = figures::histogram(3);
    whole += histogram;
    let mut bytes = Vec::new();
    V2DeflateSerializer::new()
        .serialize(&whole, &mut bytes)
        .expect("memory takes any write");
    base64::engine::general_purpose::STANDARD.encode(bytes)
}
