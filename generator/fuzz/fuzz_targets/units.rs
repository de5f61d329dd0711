//! No text makes a flag's parser panic, and any stage that is accepted can be scheduled.
#![no_main]

use tailwatch_load::config::units;
use tailwatch_load::pacing::{Arrival, Plan, Schedule};
use tailwatch_load::tracing;

libfuzzer_sys::fuzz_target!(|text: &str| {
    let _ = (units::duration(text), units::rate(text));
    let _ = (tracing::share(text), text.parse::<tracing::Collector>());
    let Ok(stage) = units::stage(text) else {
        return;
    };
    let plan = Plan {
        warmup: 1_000_000,
        stages: vec![stage],
        arrival: Arrival::Even,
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
