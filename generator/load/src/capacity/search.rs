//! Which rate to try next. Nothing here sends load or reads a clock.
//!
//! The rates tried so far cut the line into gaps, and the capacity lies in one of them. A step
//! *objects* to a gap if it failed below it or passed above it. The search narrows the gap with
//! the fewest objections, and ends once every other gap has more, and at least two. So no single
//! step can rule out the true gap, whether it failed or passed by chance.

/// The search ends with rates that pass and fail no further apart than this ratio.
const PRECISION: f64 = 1.02;
/// Some targets recover slowly from overload, so the rate rises more gently than it falls.
const GROWTH_FACTOR: f64 = 2.0;
const SHRINK_FACTOR: f64 = 4.0;

#[derive(Clone, Copy, Debug)]
pub struct Range {
    pub floor: f64,
    pub start: f64,
    pub ceiling: f64,
}

#[derive(Clone, Copy, Debug)]
pub struct Trial {
    pub rate: f64,
    pub met: bool,
}

/// Where the capacity most likely lies.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Gap {
    /// The highest rate that meets the limits.
    pub low: Option<f64>,
    /// The lowest that does not.
    pub high: Option<f64>,
}

/// The gaps in rising order, each with its number of objections.
fn gaps(trials: &[Trial]) -> Vec<(Gap, usize)> {
    let mut rates: Vec<_> = trials.iter().map(|trial| trial.rate).collect();
    rates.sort_by(f64::total_cmp);
    rates.dedup();
    let gap = |above: usize| {
        let low = above.checked_sub(1).map(|below| rates[below]);
        let objects = |trial: &&Trial| trial.met != low.is_some_and(|low| trial.rate <= low);
        let high = rates.get(above).copied();
        (Gap { low, high }, trials.iter().filter(objects).count())
    };
    (0..=rates.len()).map(gap).collect()
}

/// Returns the gap with the fewest objections. A tie goes to the lowest rate, to be cautious.
fn likeliest(gaps: &[(Gap, usize)]) -> usize {
    (0..gaps.len()).min_by_key(|&at| gaps[at].1).unwrap_or(0)
}

pub fn estimate(trials: &[Trial]) -> Gap {
    let gaps = gaps(trials);
    gaps[likeliest(&gaps)].0
}

/// None when the estimate is settled.
pub fn next(range: Range, trials: &[Trial]) -> Option<f64> {
    let gaps = gaps(trials);
    let best = likeliest(&gaps);
    let (gap, objections) = gaps[best];
    let contested =
        |rivals: &[(Gap, usize)]| rivals.iter().any(|rival| rival.1 <= objections.max(1));
    match (gap.low, gap.high) {
        (None, None) => Some(range.start),
        (Some(low), None) if low < range.ceiling => {
            Some(round_rate(low * GROWTH_FACTOR).min(range.ceiling))
        }
        (None, Some(high)) if high > range.floor => {
            Some(round_rate(high / SHRINK_FACTOR).max(range.floor))
        }
        (Some(low), Some(high)) if high > low * PRECISION => Some(round_rate((low * high).sqrt())),
        _ if contested(&gaps[best + 1..]) => gap.high,
        _ if contested(&gaps[..best]) => gap.low,
        _ => None,
    }
}

/// Rounds to four digits, for people to read.
fn round_rate(rate: f64) -> f64 {
    format!("{rate:.3e}").parse().unwrap_or(rate)
}

#[cfg(test)]
mod tests {
    use super::*;

    const RANGE: Range = Range {
        floor: 2.0,
        start: 1000.0,
        ceiling: 1e6,
    };

    /// `meets` is given the step's number and its rate.
    fn search(mut meets: impl FnMut(usize, f64) -> bool) -> (Gap, usize) {
        let mut trials = Vec::new();
        while let Some(rate) = next(RANGE, &trials) {
            assert!((RANGE.floor..=RANGE.ceiling).contains(&rate));
            assert!(trials.len() < 200, "it does not end");
            let met = meets(trials.len(), rate);
            trials.push(Trial { rate, met });
        }
        (estimate(&trials), trials.len())
    }

    /// From a thirtieth of the start to thirty times it.
    fn capacities() -> impl Iterator<Item = f64> {
        (-100..=100).map(|power| RANGE.start * 1.0346f64.powi(power))
    }

    fn assert_found(gap: Gap, capacity: f64) {
        let (low, high) = (gap.low.unwrap(), gap.high.unwrap());
        assert!(low <= capacity && capacity < high, "{gap:?} {capacity}");
        assert!(high <= low * PRECISION, "{gap:?}");
    }

    #[test]
    fn a_sharp_limit_is_found_in_few_steps() {
        for capacity in capacities() {
            let (gap, steps) = search(|_, rate| rate <= capacity);
            assert_found(gap, capacity);
            assert!(steps <= 14, "{steps} steps to {capacity}");
        }
    }

    #[test]
    fn no_single_wrong_step_changes_the_answer() {
        for capacity in capacities() {
            for wrong in 0..14 {
                let (gap, steps) = search(|step, rate| (rate <= capacity) != (step == wrong));
                assert_found(gap, capacity);
                assert!(steps <= 30, "{steps} steps to {capacity}");
            }
        }
    }

    #[test]
    fn a_limit_that_wanders_is_found_within_its_wandering() {
        let mut random = fastrand::Rng::with_seed(1);
        for capacity in capacities() {
            let (gap, _) = search(|_, rate| rate <= capacity * (0.95 + 0.1 * random.f64()));
            let found = gap.low.unwrap() / capacity;
            assert!((0.95 / PRECISION..=1.05).contains(&found), "{found}");
        }
    }

    #[test]
    fn the_ends_of_the_range_also_survive_a_wrong_step() {
        for wrong in 0..20 {
            let (top, _) = search(|step, _| step != wrong);
            assert_eq!((top.low, top.high), (Some(RANGE.ceiling), None));
            let (bottom, _) = search(|step, _| step == wrong);
            assert_eq!((bottom.low, bottom.high), (None, Some(RANGE.floor)));
        }
    }
}
