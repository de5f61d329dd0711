//! A load of TLS handshakes: starts the workers, and joins their figures.

use std::io;
use std::sync::OnceLock;
use std::sync::atomic::AtomicUsize;
use std::thread;

use serde_json::json;

use super::handshaker::{Agreement, Handshaker, Shared};
use super::links::WAKE;
use crate::clock::{self, NEVER};
use crate::config::settings::Settings;
use crate::net::{Poller, system};
use crate::results::counters::Counter;
use crate::results::figures::Figures;
use crate::results::seconds::Series;
use crate::results::seconds_file::SecondsFile;
use crate::results::validity::{self, Blame, Problem};
use crate::results::{Results, Section, SideResults};

pub fn run(settings: &Settings) -> io::Result<Results> {
    system::reserve_descriptors(settings.workers * (1 + settings.limits.connections) + 16);
    let alarm = system::catch_signals()?;
    let pollers = (0..settings.workers).map(|_| {
        let poller = Poller::new()?;
        poller.watch(alarm, WAKE).map(|()| poller)
    });
    let pollers = pollers.collect::<io::Result<Vec<_>>>()?;
    let seconds_file = SecondsFile::open(settings.flags.seconds_file.as_deref())?;
    let shared = &Shared {
        prepared: AtomicUsize::new(0),
        origin: OnceLock::new(),
        failure: OnceLock::new(),
        agreement: OnceLock::new(),
        series: Series::new(settings.workers),
    };
    let workers: Vec<Figures> = thread::scope(|scope| {
        let sides = std::slice::from_ref(&shared.series);
        let _seconds = seconds_file.map(|file| file.follow(scope, sides));
        let start = |(index, poller)| {
            scope.spawn(move || {
                system::settle_on(settings.cpus.iter().copied().cycle().nth(index));
                Handshaker::new(index, settings, shared, poller).run()
            })
        };
        let threads: Vec<_> = pollers.iter().enumerate().map(start).collect();
        let ended = threads.into_iter().map(|thread| thread.join());
        ended.map(|end| end.expect("a worker panicked")).collect()
    });

    let total = Figures::total(&workers);
    let mut problems = validity::judge(settings, 0, &total);
    problems.extend(not_resumed(settings, &total));
    let origin = shared.origin.get().copied().unwrap_or(NEVER);
    Ok(Results {
        started: clock::to_unix(origin.min(clock::now())),
        interrupted: system::interrupted(),
        failure: shared.failure.get().copied(),
        problems,
        sides: vec![SideResults {
            url: settings.targets[0].url.clone(),
            sections: vec![section(shared.agreement.get(), &total)],
            seconds: shared.series.all(),
            total,
            workers,
        }],
    })
}

/// Those that began before any had ended had nothing to resume.
fn not_resumed(settings: &Settings, total: &Figures) -> Option<Problem> {
    let first = (settings.workers * settings.limits.connections) as u64;
    let made = total.counters[Counter::Handshakes];
    let resumed = total.counters[Counter::SessionsReused];
    (settings.flags.tls.tls_resume && 2 * resumed < made.saturating_sub(first)).then(|| Problem {
        code: "not_resumed",
        blame: Blame::Target,
        invalidates: false,
        side: 0,
        message: format!("The target resumed only {resumed} of {made} sessions."),
    })
}

fn section(agreement: Option<&Agreement>, total: &Figures) -> Section {
    let mut text = vec![
        "Handshakes, each counted above as a request".to_owned(),
        format!(
            "  {:.1} a second, {} of {} resumed",
            total.throughput(),
            total.counters[Counter::SessionsReused],
            total.counts.completed
        ),
    ];
    if let Some(agreed) = agreement {
        let mut line = format!("  TLS {}, {}", agreed.version, agreed.cipher);
        line.extend(agreed.key_exchange.iter().map(|group| format!(", {group}")));
        text.push(line);
    }
    Section {
        name: "handshakes",
        json: json!({
            "version": agreement.map(|agreed| agreed.version),
            "cipher": agreement.map(|agreed| &agreed.cipher),
            "key_exchange": agreement.map(|agreed| &agreed.key_exchange),
        }),
        text,
    }
}
