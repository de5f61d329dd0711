//! The summary for a terminal.

use super::nighthawk::requested_rate;
use crate::clock;
use crate::config::settings::Settings;
use crate::config::units::show;
use crate::results::figures::{Counts, Figures, Timing};
use crate::results::{Results, SideResults};

const ROWS: [(&str, Timing); 8] = [
    ("from send", Timing::RequestToResponse),
    ("from due time", Timing::ScheduledToResponse),
    ("first byte", Timing::FirstByte),
    ("origin", Timing::Origin),
    ("blocked", Timing::Blocking),
    ("own lateness", Timing::Lateness),
    ("connect", Timing::Connect),
    ("handshake", Timing::Handshake),
];
const COLUMNS: [(&str, f64); 5] = [
    ("p50", 0.5),
    ("p90", 0.9),
    ("p99", 0.99),
    ("p99.9", 0.999),
    ("max", 1.0),
];

pub fn lines(settings: &Settings, results: &Results) -> Vec<String> {
    let mut lines = Vec::new();
    if !settings.flags.label.is_empty() {
        lines.push(settings.flags.label.join(" "));
    }
    for (index, side) in results.sides.iter().enumerate() {
        for section in [
            overview(settings, index, side),
            latencies(&side.total),
            requests(&side.total),
            counters(&side.total),
        ] {
            if !section.is_empty() {
                lines.extend(section);
                lines.push(String::new());
            }
        }
        for section in &side.sections {
            lines.extend(section.text.iter().cloned());
            lines.push(String::new());
        }
    }
    if let [first, second] = &results.sides[..] {
        lines.extend(comparison(&first.total, &second.total));
    }
    if results.interrupted {
        lines.push("Interrupted: these are the results so far.".into());
    }
    for problem in &results.problems {
        let kind = if problem.invalidates {
            "INVALID"
        } else {
            "Warning"
        };
        lines.push(format!("{kind}: {}", problem.message));
    }
    lines.pop_if(|line| line.is_empty());
    lines
}

fn overview(settings: &Settings, index: usize, side: &SideResults) -> Vec<String> {
    let figures = &side.total;
    let Counts {
        unsent,
        succeeded,
        completed,
        failed,
        timed_out,
        unfinished,
    } = figures.counts;
    let asked = requested_rate(settings).map(|rate| rate * settings.workers as f64);
    let replanned = settings.flags.control || settings.flags.feed.timed();
    let planned = figures.planned() as f64 / clock::seconds(figures.duration.max(1));
    let asked = asked.map(|rate| if replanned { planned } else { rate });
    let asked = asked.map_or("flat out".into(), |rate| format!("{rate:.1} asked for"));
    let protocols = settings.targets[index].by_protocol();
    let protocols: Vec<_> = protocols.map(|group| group[0].protocol.name()).collect();
    let protocol = protocols.join(" and ");
    let mut lines = vec![
        format!("{}, {protocol}, {}", side.url, show(figures.duration)),
        format!("  {:.1} requests a second ({asked})", figures.throughput()),
        format!(
            "  {} planned: {} sent, {unsent} unsent",
            figures.planned(),
            figures.sent()
        ),
        format!(
            "  {completed} completed ({succeeded} succeeded), {failed} failed, \
             {timed_out} timed out, {unfinished} unfinished"
        ),
    ];
    for (index, worker) in side
        .workers
        .iter()
        .enumerate()
        .filter(|_| side.workers.len() > 1)
    {
        let [p50, p99] = [0.5, 0.99].map(|at| quantile(worker, Timing::RequestToResponse, at));
        lines.push(format!(
            "  worker {index}: {:.1} a second, p50 {p50}, p99 {p99}",
            worker.throughput()
        ));
    }
    lines
}

fn quantile(figures: &Figures, timing: Timing, quantile: f64) -> String {
    let times = &figures[timing];
    if times.is_empty() {
        "none".into()
    } else {
        show(times.value_at_quantile(quantile))
    }
}

fn latencies(figures: &Figures) -> Vec<String> {
    let row = |name: &str, count: &str, cells: [String; 5]| {
        format!(
            "{name:<16}{count:>10}{}",
            cells.map(|cell| format!("{cell:>10}")).concat()
        )
    };
    let mut lines = vec![row(
        "Latency",
        "count",
        COLUMNS.map(|(name, _)| name.into()),
    )];
    for (name, timing) in ROWS {
        if timing == Timing::RequestToResponse || !figures[timing].is_empty() {
            let cells = COLUMNS.map(|(_, at)| quantile(figures, timing, at));
            lines.push(row(
                &format!("  {name}"),
                &figures[timing].len().to_string(),
                cells,
            ));
        }
    }
    lines
}

fn requests(figures: &Figures) -> Vec<String> {
    let widths = figures
        .named
        .iter()
        .map(|(name, _)| name.chars().count() + 2);
    let Some(width) = widths.max().map(|width| width.max(16)) else {
        return Vec::new();
    };
    let row = |name: &str, cells: [String; 6]| {
        let cells = cells.map(|cell| format!(" {cell:>10}"));
        format!("{name:<width$}{}", cells.concat())
    };
    let titles = ["sent", "succeeded", "p50", "p99", "first byte", "body B/s"];
    let mut lines = vec![row("Request", titles.map(String::from))];
    for (name, named) in &figures.named {
        let bandwidth = named.body_sizes.total() as f64 / clock::seconds(figures.duration.max(1));
        let cells = [
            named.sent().to_string(),
            named.counts.succeeded.to_string(),
            quantile(named, Timing::RequestToResponse, 0.5),
            quantile(named, Timing::RequestToResponse, 0.99),
            quantile(named, Timing::FirstByte, 0.5),
            format!("{bandwidth:.0}"),
        ];
        lines.push(row(&format!("  {name}"), cells));
    }
    lines
}

fn counters(figures: &Figures) -> Vec<String> {
    let mut lines = vec![format!(
        "{:<40}{:>18}{:>18}",
        "Counter", "total", "a second"
    )];
    for (name, value) in figures.counters.named() {
        let rate = value as f64 / clock::seconds(figures.duration.max(1));
        lines.push(format!("  {name:<38}{value:>18}{rate:>18.2}"));
    }
    lines
}

fn comparison(first: &Figures, second: &Figures) -> Option<String> {
    if first.counts.completed == 0 || second.counts.completed == 0 {
        return None;
    }
    let at =
        |figures: &Figures, at| figures[Timing::RequestToResponse].value_at_quantile(at) as f64;
    let [p50, p99] = [0.5, 0.99].map(|share| at(second, share) / at(first, share));
    let rate = second.throughput() / first.throughput();
    Some(format!(
        "Second over first: p50 {p50:.3}, p99 {p99:.3}, rate {rate:.3}"
    ))
}
