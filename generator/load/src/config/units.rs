//! Durations, rates and stages as people type them.

use crate::clock::{MICROSECOND, MILLISECOND, Nanos, SECOND};
use crate::pacing::Stage;

const LONGEST: Nanos = 365 * 24 * 3600 * SECOND;
pub const HIGHEST_RATE: f64 = 10e6;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Rate {
    PerSecond(f64),
    Max,
}

/// Reads `250us`, `1.5 s` or `1m30s`. A bare number is seconds, as in Nighthawk.
pub fn duration(text: &str) -> Result<Nanos, String> {
    const EXPECTED: &str = "expected a duration such as 5, 1.5s, 200ms, 50us or 1m30s";
    let is_number = |c: char| c.is_ascii_digit() || c == '.';
    let mut rest = text.trim();
    let bare = rest.chars().all(is_number);
    let mut total = 0.0;
    loop {
        let (number, tail) = rest.split_at(rest.find(|c| !is_number(c)).unwrap_or(rest.len()));
        let (unit, tail) = tail.split_at(tail.find(is_number).unwrap_or(tail.len()));
        let scale = match unit.trim() {
            "ns" => 1,
            "us" | "µs" => MICROSECOND,
            "ms" => MILLISECOND,
            "s" => SECOND,
            "" if bare => SECOND,
            "m" => 60 * SECOND,
            "h" => 3600 * SECOND,
            _ => return Err(EXPECTED.into()),
        };
        total += number.parse::<f64>().map_err(|_| EXPECTED)? * scale as f64;
        if total > LONGEST as f64 {
            return Err("the longest duration is 365 days".into());
        }
        if tail.is_empty() {
            return Ok(total.round() as Nanos);
        }
        rest = tail;
    }
}

pub fn positive_duration(text: &str) -> Result<Nanos, String> {
    match duration(text)? {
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
        Ok(rate) if (0.0..=HIGHEST_RATE).contains(&rate) => Ok(rate),
        _ => Err("expected requests a second, such as 0.5, 200 or 15k, up to 10 million".into()),
    }
}

/// A duration with three or four digits, for people to read.
pub fn show(time: Nanos) -> String {
    let (scale, unit) = match time {
        0..MICROSECOND => return format!("{time} ns"),
        MICROSECOND..MILLISECOND => (MICROSECOND, "µs"),
        MILLISECOND..SECOND => (MILLISECOND, "ms"),
        _ => (SECOND, "s"),
    };
    let value = time as f64 / scale as f64;
    format!("{value:.*} {unit}", if value < 10.0 { 2 } else { 1 })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn durations_take_every_unit() {
        let cases = [
            ("5", 5 * SECOND),
            ("0.2", 200 * MILLISECOND),
            ("7ns", 7),
            ("1.5us", 1500),
        ];
        for (text, expected) in cases.into_iter().chain([("1m30 s", 90 * SECOND)]) {
            assert_eq!(duration(text), Ok(expected), "{text}");
        }
    }

    #[test]
    fn bad_durations_and_rates_are_refused() {
        for text in ["", "s", "-1", "1x", "1m30", "1..2", "nan", "99999h"] {
            assert!(duration(text).is_err(), "{text}");
        }
        for text in ["", "-1", "nan", "inf", "1e9", "fast"] {
            assert!(rate(text).is_err(), "{text}");
        }
    }
}
