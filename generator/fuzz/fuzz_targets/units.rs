//! No text makes a flag's parser panic, and any stage that is accepted can be scheduled.
#![no_main]

use tailwatch_common::duration;
use tailwatch_load::options::tracing;
use tailwatch_load::options::units;
use tailwatch_load::pacing::{ArrivalProcess, Plan, Schedule};

libfuzzer_sys::fuzz_target!(|text: &str| {
    let _ = (duration::parse(text), units::rate(text));
    let _ = (tracing::share(text), text.parse::<tracing::Collector>());
    let Ok(stage) = units::stage(text) else {
        return;
    };
    let plan = Plan {
        warmup: 1_000_000,
        stages: vec![stage],
        arrival: ArrivalProcess::Even,
        burst: 1,
        jitter: 0,
    };
    let mut schedule = Schedule::new(&plan, 0, 1, 0);
    for _ in 0..20 {
        let due = schedule.due();
        schedule.advance();
        assert!(schedule.due() >= due);
    }
});
