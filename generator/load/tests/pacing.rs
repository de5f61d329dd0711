//! Properties of schedules and timelines, over seeded random plans.

use fastrand::Rng;
use tailwatch_common::clock::{MICROSECOND, MILLISECOND, NEVER, Nanos, SECOND};
use tailwatch_load::pacing::{ArrivalProcess, Plan, Schedule, Stage, Timeline, WeightedPicker};

fn seeds() -> impl Iterator<Item = (u64, Rng)> {
    (0..200).map(|seed| (seed, Rng::with_seed(seed)))
}

fn steady(rate: f64, length: Nanos) -> Plan {
    let stages = vec![Stage {
        length,
        from: rate,
        to: rate,
    }];
    Plan {
        warmup: 0,
        stages,
        arrival: ArrivalProcess::Even,
        burst: 1,
        jitter: 0,
    }
}

fn times(plan: &Plan, worker: usize, workers: usize, seed: u64) -> Vec<Nanos> {
    let mut schedule = Schedule::new(plan, worker, workers, seed);
    let mut times = Vec::new();
    while schedule.due() != NEVER {
        times.push(schedule.due());
        schedule.advance();
    }
    times
}

fn any_plan(random: &mut Rng) -> Plan {
    let stage = |random: &mut Rng| {
        let [from, to] = [(); 2].map(|()| {
            if random.u8(..4) == 0 {
                0.0
            } else {
                random.f64() * 5e3
            }
        });
        Stage {
            length: random.u64(1..SECOND / 2),
            from,
            to: if random.bool() { from } else { to },
        }
    };
    Plan {
        warmup: random.u64(..SECOND / 4) * random.u64(..2),
        stages: (0..random.u8(1..5)).map(|_| stage(random)).collect(),
        arrival: if random.bool() {
            ArrivalProcess::Even
        } else {
            ArrivalProcess::Poisson
        },
        burst: 1 + random.u64(..8) * random.u64(..2),
        jitter: random.u64(..20 * MILLISECOND) * random.u64(..2),
    }
}

#[test]
fn any_schedule_is_ordered_bounded_and_repeatable() {
    for (seed, mut random) in seeds() {
        let plan = any_plan(&mut random);
        let end = plan.warmup + plan.stages.iter().map(|stage| stage.length).sum::<Nanos>();
        let due = times(&plan, 1, 3, seed);
        assert!(
            due.is_sorted() && due.iter().all(|&time| time < end),
            "seed {seed}"
        );
        assert_eq!(due, times(&plan, 1, 3, seed), "seed {seed}");
    }
}

#[test]
fn the_window_holds_rate_times_duration_whatever_the_warmup_and_jitter() {
    for (seed, mut random) in seeds() {
        let (rate, tenths) = (10 * random.u64(1..300), random.u64(1..20));
        let mut plan = steady(rate as f64, tenths * SECOND / 10);
        plan.warmup = random.u64(..SECOND);
        plan.jitter = random.u64(..50 * MILLISECOND) * random.u64(..2);
        let due = times(&plan, random.usize(..4), 4, seed);
        let measured = due.iter().filter(|&&time| time >= plan.warmup).count();
        assert_eq!(measured as u64, rate * tenths / 10, "seed {seed}");
    }
}

#[test]
fn workers_together_are_even_to_the_nanosecond() {
    for (seed, mut random) in seeds() {
        let (rate, workers) = (0.5 + random.f64() * 2e3, random.usize(1..9));
        let plan = Plan {
            warmup: random.u64(..SECOND),
            ..steady(rate, SECOND)
        };
        let mut all: Vec<_> = (0..workers)
            .flat_map(|i| times(&plan, i, workers, seed))
            .collect();
        all.sort_unstable();
        let gap = 1e9 / rate / workers as f64;
        assert!(
            all.windows(2)
                .all(|w| ((w[1] - w[0]) as f64 - gap).abs() < 1.5),
            "seed {seed}"
        );
    }
}

#[test]
fn ramps_follow_the_integral_of_the_rate() {
    for (seed, mut random) in seeds() {
        let plan = Plan {
            stages: any_plan(&mut random).stages,
            ..steady(1.0, 1)
        };
        let due = times(&plan, 0, 1, seed);
        let (mut start, mut before) = (0, 0.0);
        for stage in &plan.stages {
            let part = random.u64(..=stage.length);
            let reached = stage.from + (stage.to - stage.from) * part as f64 / stage.length as f64;
            let expected = before + (stage.from + reached) / 2.0 * part as f64 / 1e9;
            let found = due.partition_point(|&time| time < start + part);
            assert!(
                (found as f64 - expected).abs() <= 1.001,
                "seed {seed}: {found}, {expected}"
            );
            start += stage.length;
            before += stage.requests();
        }
    }
}

#[test]
fn bursts_are_whole_and_keep_the_rate() {
    let due = times(
        &Plan {
            burst: 10,
            ..steady(1000.0, SECOND)
        },
        0,
        1,
        0,
    );
    let expected: Vec<_> = (0..1000)
        .map(|index| index / 10 * 10 * MILLISECOND)
        .collect();
    assert_eq!(due, expected);
}

#[test]
fn poisson_gaps_are_exponential_and_differ_by_worker() {
    let plan = Plan {
        arrival: ArrivalProcess::Poisson,
        ..steady(1000.0, 20 * SECOND)
    };
    for seed in 0..10 {
        let due = times(&plan, 0, 2, seed);
        let mut gaps: Vec<_> = due.windows(2).map(|pair| pair[1] - pair[0]).collect();
        gaps.sort_unstable();
        let distance = |(rank, &gap): (usize, &Nanos)| {
            (1.0 - (gap as f64 / -1e6).exp() - rank as f64 / gaps.len() as f64).abs()
        };
        // Kolmogorov and Smirnov's limit at the 0.1% level.
        let worst = gaps.iter().enumerate().map(distance).fold(0.0, f64::max);
        assert!(
            worst < 1.95 / (gaps.len() as f64).sqrt(),
            "seed {seed}: {worst}"
        );
        assert_ne!(due[..5], times(&plan, 1, 2, seed)[..5]);
    }
}

#[test]
fn jitter_is_uniform_and_only_delays() {
    let due = times(
        &Plan {
            jitter: 400 * MICROSECOND,
            ..steady(1000.0, 10 * SECOND)
        },
        0,
        1,
        7,
    );
    let mut quarters = [0; 4];
    for (index, time) in due.iter().enumerate() {
        quarters[((time - index as Nanos * MILLISECOND) / (100 * MICROSECOND)) as usize] += 1;
    }
    assert!(
        quarters.iter().all(|count| (2300..2700).contains(count)),
        "{quarters:?}"
    );
}

#[test]
fn slices_tile_the_run_and_give_each_side_the_same_time() {
    for (seed, mut random) in seeds() {
        let (warmup, duration) = (random.u64(..500) * random.u64(..2), random.u64(1..2000));
        let timeline = Timeline {
            warmup,
            duration,
            slice: Some(random.u64(1..300)),
            seed,
        };
        let (mut elapsed, mut own) = (0, [0, 0]);
        while elapsed < timeline.end() {
            let slice = timeline.slice_at(elapsed);
            assert_eq!(
                slice,
                timeline.slice_at(random.u64(elapsed..slice.end)),
                "seed {seed}"
            );
            assert_eq!(
                [0, 1].map(|side| slice.side_time(side, elapsed)),
                own,
                "seed {seed}"
            );
            assert!(slice.start == elapsed && (elapsed >= 2 * warmup || slice.end <= 2 * warmup));
            let passed = random.u64(..slice.end - slice.start);
            assert_eq!(
                timeline.elapsed_at(slice.side, own[slice.side] + passed),
                elapsed + passed,
                "seed {seed}"
            );
            own[slice.side] += slice.end - slice.start;
            elapsed = slice.end;
        }
        assert_eq!(own, [warmup + duration; 2], "seed {seed}");
    }
}

#[test]
fn the_order_within_blocks_is_fair_and_has_no_memory() {
    let first = |seed, block: u64| {
        let timeline = Timeline {
            warmup: 0,
            duration: NEVER,
            slice: Some(5 * MILLISECOND),
            seed,
        };
        timeline.slice_at(block * 10 * MILLISECOND).side
    };
    let by_block: Vec<_> = (0..10_000).map(|block| first(1, block)).collect();
    let by_seed: Vec<_> = (0..10_000).map(|seed| first(seed, 0)).collect();
    for sides in [by_block, by_seed] {
        let changes = sides.windows(2).filter(|pair| pair[0] != pair[1]).count();
        assert!((4800..5200).contains(&sides.iter().sum::<usize>()));
        assert!((4800..5200).contains(&changes));
    }
}

#[test]
fn a_changed_rate_keeps_what_was_due_and_counts_exactly_after_it() {
    for (seed, mut random) in seeds() {
        let plan = steady(random.f64() * 3e3, 2 * SECOND);
        let (start, rate) = (random.u64(1..SECOND), f64::from(random.u8(..4)) * 700.0);
        let mut schedule = Schedule::new(&plan, 0, 1, seed);
        schedule.change_rate(start, rate);
        let mut changed = Vec::new();
        while schedule.due() != NEVER {
            changed.push(schedule.due());
            schedule.advance();
        }
        let mut before = times(&plan, 0, 1, seed);
        before.retain(|&time| time < start);
        assert!(
            changed.is_sorted() && changed.starts_with(&before),
            "seed {seed}"
        );
        let expected = rate * (2 * SECOND - start) as f64 / SECOND as f64;
        let after = (changed.len() - before.len()) as f64;
        assert!((after - expected).abs() <= 1.0, "seed {seed}");
    }
}

#[test]
fn changing_the_rate_more_often_than_requests_fall_due_adds_none() {
    let plan = steady(10.0, 10 * SECOND);
    let (mut schedule, mut count) = (Schedule::new(&plan, 0, 1, 0), 0);
    for tick in 1..=10_000 {
        while schedule.due() < tick * MILLISECOND {
            count += 1;
            schedule.advance();
        }
        schedule.change_rate(tick * MILLISECOND, [9.0, 11.0][tick as usize % 2]);
    }
    assert!((99..=101).contains(&count), "{count}");
}

#[test]
fn a_mix_stays_near_its_weights_and_still_has_runs() {
    for (seed, mut random) in seeds().take(20) {
        let weights: Vec<_> = (0..random.u8(2..8))
            .map(|_| 1.0 + random.f64() * 9.0)
            .collect();
        let total: f64 = weights.iter().sum();
        let mut picker = WeightedPicker::new(&weights, random);
        let picks: Vec<_> = (0..100_000).map(|_| usize::from(picker.pick())).collect();
        for (kind, weight) in weights.iter().enumerate() {
            let count = picks.iter().filter(|&&pick| pick == kind).count();
            assert!(
                (count as f64 - 1e5 * weight / total).abs() < 30.0,
                "seed {seed}"
            );
            assert!(
                picks.windows(2).any(|pair| pair == [kind; 2]),
                "seed {seed}"
            );
        }
    }
}
