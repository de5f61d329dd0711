//! Runs the load: a worker on each core, a side in each worker for each target, and a pool of
//! connections in each side.

pub mod backlog;
mod connection;
pub mod dialer;
mod ledger;
mod pool;
mod progress;
mod side;
mod stopwatch;
mod worker;

use std::io;
use std::sync::OnceLock;
use std::sync::atomic::AtomicUsize;
use std::thread;

use crate::clock::{self, Nanos};
use crate::config::settings::Settings;
use crate::net::{self, Poller, system};
use crate::results::counters::Predicate;
use crate::results::figures::Figures;
use crate::results::seconds::Series;
use crate::results::{Results, SideResults, validity};
use worker::Worker;

/// All that workers share. None of it is written while requests flow, bar once a second.
struct Shared {
    prepared: AtomicUsize,
    /// When the warm-up begins. The last worker to be prepared sets it.
    origin: OnceLock<Nanos>,
    failure: OnceLock<Predicate>,
    series: Vec<Series>,
}

pub fn run(settings: &Settings) -> io::Result<Results> {
    let sides = settings.targets.len();
    system::reserve_descriptors(
        settings.workers * (1 + 2 * sides * settings.limits.connections) + 16,
    );
    let alarm = system::catch_signals()?;
    let _timestamps = settings.kernel_timestamps.then(net::keep_timestamps_on);
    let pollers = (0..settings.workers).map(|_| {
        let poller = Poller::new()?;
        poller.watch(alarm, worker::ALARM).map(|()| poller)
    });
    let pollers = pollers.collect::<io::Result<Vec<_>>>()?;
    let shared = &Shared {
        prepared: AtomicUsize::new(0),
        origin: OnceLock::new(),
        failure: OnceLock::new(),
        series: (0..sides).map(|_| Series::new(settings.workers)).collect(),
    };

    let mut by_side: Vec<Vec<Figures>> = (0..sides).map(|_| Vec::new()).collect();
    thread::scope(|scope| {
        let _progress = progress::start(scope, settings, shared);
        let work = |index: usize| {
            system::settle_on(settings.cpus.iter().copied().cycle().nth(index));
            Worker::new(index, settings, shared, &pollers[index]).run()
        };
        // The first worker is this thread, which saves a short trial the wait for a new one.
        let others: Vec<_> = (1..settings.workers)
            .map(|i| scope.spawn(move || work(i)))
            .collect();
        let first = work(0);
        let others = others
            .into_iter()
            .map(|worker| worker.join().expect("a worker panicked"));
        for figures in std::iter::once(first).chain(others) {
            by_side
                .iter_mut()
                .zip(figures)
                .for_each(|(side, figures)| side.push(figures));
        }
    });

    let sides: Vec<_> = (by_side.into_iter().enumerate())
        .map(|(side, workers)| SideResults {
            url: settings.targets[side].url.clone(),
            total: Figures::total(&workers),
            workers,
            seconds: shared.series[side].all(),
            sections: Vec::new(),
        })
        .collect();
    let judged = sides.iter().enumerate();
    Ok(Results {
        started: clock::to_unix(
            shared
                .origin
                .get()
                .map_or(clock::NEVER, |t| *t)
                .min(clock::now()),
        ),
        interrupted: system::interrupted(),
        failure: shared.failure.get().copied(),
        problems: judged
            .flat_map(|(i, side)| validity::judge(settings, i, &side.total))
            .collect(),
        sides,
    })
}
