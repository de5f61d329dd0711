//! Idle connections, held on threads of their own while any other load runs.

use std::io::{self, Write};
use std::os::fd::AsRawFd;
use std::os::unix::net::UnixStream;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{OnceLock, mpsc};
use std::thread;
use std::time::Duration;

use serde_json::json;

use super::holder::{Holder, Shared, Tally};
use super::links::WAKE;
use super::{checks, memory};
use crate::clock::{self, MILLISECOND, Nanos};
use crate::config::settings::Settings;
use crate::config::units::show;
use crate::net::{Poller, system};
use crate::output::tailwatch::encode;
use crate::results::counters::Counter;
use crate::results::figures::Figures;
use crate::results::validity::{self, Blame, Problem};
use crate::results::{Results, Section, SideResults};

/// A server that closes idle connections always has a few of them being reopened.
const TOLERATED_SHORTFALL: f64 = 0.01;

/// Holds `count` connections in each worker, while `beside` runs if there is one.
pub fn run(
    settings: &Settings,
    count: usize,
    beside: Option<impl FnOnce() -> Result<Results, String>>,
) -> Result<Results, String> {
    let options = &settings.flags.connection_load;
    checks::descriptors(settings, count)?;
    checks::ports(settings, count)?;
    let before = options.target_pid.map(|pid| {
        memory::of_tree(pid).ok_or(format!("--target-pid {pid} is no process on this machine"))
    });
    let before = before.transpose()?;
    let cannot_start = |cause: io::Error| format!("cannot start: {cause}");
    system::catch_signals().map_err(cannot_start)?;
    let (bell, ear) = UnixStream::pair().map_err(cannot_start)?;
    let pollers = (0..settings.workers).map(|_| {
        let poller = Poller::new()?;
        poller.watch(ear.as_raw_fd(), WAKE).map(|()| poller)
    });
    let pollers = pollers.collect::<io::Result<Vec<_>>>();
    let pollers = pollers.map_err(cannot_start)?;
    let shared = &Shared {
        origin: super::origin(settings, clock::now()),
        ended: AtomicBool::new(false),
        released: AtomicBool::new(false),
        failure: OnceLock::new(),
    };
    let announce = |news: &AtomicBool| {
        news.store(true, Relaxed);
        // Without it, holders still notice at the end of a nap.
        let _ = (&bell).write(&[0]);
    };

    let (active, tallies, after) = thread::scope(|scope| {
        let start = |(index, poller)| {
            let (report, tally) = mpsc::channel();
            scope.spawn(move || {
                let mut holder = Holder::new(index, count, settings, shared, poller);
                let _ = report.send(holder.hold());
                holder.linger();
            });
            tally
        };
        let reports: Vec<_> = pollers.iter().enumerate().map(start).collect();
        let active = beside.map(|run| run());
        if active.is_some() {
            announce(&shared.ended);
        }
        let tallies: Vec<Tally> = reports.iter().flat_map(mpsc::Receiver::recv).collect();
        let after = options.target_pid.and_then(memory::of_tree);
        let went_well = match &active {
            Some(results) => results.as_ref().is_ok_and(|ran| ran.failure.is_none()),
            None => shared.failure.get().is_none(),
        };
        if went_well {
            pause(options.idle_linger);
        }
        announce(&shared.released);
        (active, tallies, after)
    });

    let (total, workers) = join(tallies);
    let wanted = (count * settings.workers) as u64;
    let section = section(wanted, &total, before.zip(after));
    let shortfall = shortfall(wanted, &total);
    let mut problems = validity::judge(settings, 0, &total.figures);
    let mut results = match active.transpose()? {
        Some(results) => {
            let known = |code| results.problems.iter().any(|other| other.code == code);
            problems.retain(|problem| problem.invalidates && !known(problem.code));
            results
        }
        None => Results {
            started: clock::to_unix(shared.origin.min(clock::now())),
            interrupted: system::interrupted(),
            failure: shared.failure.get().copied(),
            problems: Vec::new(),
            sides: vec![SideResults {
                url: settings.targets[0].url.clone(),
                total: total.figures,
                workers,
                seconds: Vec::new(),
                sections: Vec::new(),
            }],
        },
    };
    results.problems.extend(problems);
    results.problems.extend(shortfall);
    results.sides[0].sections.push(section);
    Ok(results)
}

/// Ends early at a signal.
fn pause(length: Nanos) {
    let end = clock::now() + length;
    while let Some(left) = end.checked_sub(clock::now())
        && !system::interrupted()
    {
        thread::sleep(Duration::from_nanos(left.min(50 * MILLISECOND)));
    }
}

/// The sum, and each worker's figures.
fn join(tallies: Vec<Tally>) -> (Tally, Vec<Figures>) {
    let mut total = Tally::default();
    let mut workers = Vec::new();
    for tally in tallies {
        total.held += tally.held;
        total.reopened += tally.reopened;
        total.failed += tally.failed;
        total.connect += tally.connect;
        workers.push(tally.figures);
    }
    total.figures = Figures::total(&workers);
    (total, workers)
}

fn shortfall(wanted: u64, total: &Tally) -> Option<Problem> {
    let Figures {
        counters,
        last_error,
        ..
    } = &total.figures;
    if (wanted - total.held) as f64 <= TOLERATED_SHORTFALL * wanted as f64 {
        return None;
    }
    let starved = counters[Counter::OutOfPorts] + counters[Counter::OutOfDescriptors] > 0;
    let (blame, reason) = match last_error {
        Some(cause) if starved => (Blame::Generator, format!("Last cause: {cause}.")),
        Some(cause) => (Blame::Target, format!("Last cause: {cause}.")),
        None if counters[Counter::ClosedByServer] > 0 => {
            (Blame::Target, "The target kept closing them.".into())
        }
        None => (
            Blame::Generator,
            "The rest were not open yet; lengthen --warmup or raise --idle-rate.".into(),
        ),
    };
    Some(Problem {
        code: "idle_short",
        blame,
        invalidates: false,
        side: 0,
        message: format!(
            "Only {} of {wanted} idle connections were held at the end. {reason}",
            total.held
        ),
    })
}

fn section(
    wanted: u64,
    total: &Tally,
    memory: Option<(memory::Memory, memory::Memory)>,
) -> Section {
    let Tally {
        held,
        reopened,
        failed,
        connect,
        figures,
    } = total;
    let opened = figures.counters[Counter::Connections];
    let timed_out = figures.counters[Counter::ConnectTimeouts];
    let mut json = json!({
        "wanted": wanted,
        "opened": opened,
        "held": held,
        "reopened": reopened,
        "timed_out": timed_out,
        "failed": failed,
        "connect": encode(connect),
    });
    let mut text = vec![
        "Idle connections".to_owned(),
        format!("  {held} of {wanted} held at the end"),
        format!("  {opened} opened ({reopened} again), {timed_out} timed out, {failed} failed"),
    ];
    if !connect.is_empty() {
        let [p50, p99] = [0.5, 0.99].map(|at| show(connect.value_at_quantile(at)));
        text.push(format!("  ready in: p50 {p50}, p99 {p99}"));
    }
    if let Some((before, after)) = memory.filter(|_| *held > 0) {
        let each = |before: u64, after: u64| after.saturating_sub(before) / held;
        let resident = each(before.resident, after.resident);
        let mapped = each(before.mapped, after.mapped);
        json["rss_per_connection"] = resident.into();
        json["vsz_per_connection"] = mapped.into();
        text.push(format!(
            "  the target's memory for each: {resident} bytes resident, {mapped} virtual"
        ));
    }
    Section {
        name: "idle",
        json,
        text,
    }
}
