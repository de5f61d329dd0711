//! Durations, rates and stages as people type them.

use tailwatch_common::clock::Nanos;
use tailwatch_common::duration;

use crate::pacing::Stage;

pub const MAX_RATE: f64 = 10e6;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Rate {
    PerSecond(f64),
    Max,
}

pub fn positive_duration(text: &str) -> Result<Nanos, String> {
    match duration::parse(text)? {
        0 => Err("it must be longer than zero".into()),
        length => Ok(length),
    }
}

pub fn rate(text: &str) -> Result<Rate, String> {
    if text == "max" {
        return Ok(Rate::Max);
    }
    per_second(text).map(Rate::PerSecond)
}

/// Reads `10s:500`, or the ramp `10s:0..500`.
pub fn stage(text: &str) -> Result<Stage, String> {
    let (length, rates) = text
        .split_once(':')
        .ok_or("expected DURATION:RATE or DURATION:FROM..TO")?;
    let (from, to) = rates.split_once("..").unwrap_or((rates, rates));
    Ok(Stage {
        length: positive_duration(length)?,
        from: per_second(from)?,
        to: per_second(to)?,
    })
}

fn per_second(text: &str) -> Result<f64, String> {
    let (number, scale) = text
        .strip_suffix('k')
        .map_or((text, 1.0), |number| (number, 1e3));
    match number.trim().parse::<f64>().map(|number| number * scale) {
        Ok(rate) if (0.0..=MAX_RATE).contains(&rate) => Ok(rate),
        _ => Err("expected requests a second, such as 0.5, 200 or 15k, up to 10 million".into()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn bad_durations_and_rates_are_refused() {
        for text in ["", "s", "-1", "1x", "1m30", "1..2", "nan", "99999h"] {
            assert!(duration::parse(text).is_err(), "{text}");
        }
        for text in ["", "-1", "nan", "inf", "1e9", "fast"] {
            assert!(rate(text).is_err(), "{text}");
        }
    }
}
