//! What a step must meet, such as `p99<2ms,errors<0.1%`.

use std::fmt;
use std::str::FromStr;

use tailwatch_common::clock::Nanos;

use super::units;
use crate::results::histogram::Histogram;

/// Failures have no latency, so without some limit a target that fails fast would pass.
const DEFAULT_ERRORS: Bound = Bound {
    value: 0.01,
    inclusive: false,
};

#[derive(Clone, Debug, PartialEq)]
pub struct CapacityLimits {
    text: String,
    /// Their bounds are in nanoseconds.
    pub latencies: Vec<(Statistic, Bound)>,
    /// A share of the requests planned.
    pub errors: Bound,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Statistic {
    Quantile(f64),
    Mean,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Bound {
    value: f64,
    inclusive: bool,
}

impl Bound {
    pub fn admits(self, value: f64) -> bool {
        value < self.value || (self.inclusive && value == self.value)
    }
}

impl Statistic {
    pub fn of(self, times: &Histogram) -> f64 {
        match self {
            Self::Quantile(quantile) => times.value_at_quantile(quantile) as f64,
            Self::Mean => times.mean(),
        }
    }

    fn named(name: &str) -> Option<Self> {
        let percent = match name {
            "mean" => return Some(Self::Mean),
            "max" => return Some(Self::Quantile(1.0)),
            "p999" => 99.9,
            "p9999" => 99.99,
            _ => name.strip_prefix('p')?.parse().ok()?,
        };
        (percent > 0.0 && percent <= 100.0).then_some(Self::Quantile(percent / 100.0))
    }
}

impl FromStr for CapacityLimits {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (mut latencies, mut errors) = (Vec::new(), None);
        for limit in text.split(',') {
            let (name, value) = limit
                .split_once('<')
                .ok_or("expected limits such as p99<2ms,errors<0.1%")?;
            let inclusive = value.starts_with('=');
            let value = value.strip_prefix('=').unwrap_or(value).trim();
            match name.trim() {
                "errors" | "error_rate" => {
                    let value = share(value, inclusive)?;
                    if errors.replace(Bound { value, inclusive }).is_some() {
                        return Err("errors are limited twice".into());
                    }
                }
                name => {
                    let statistic = Statistic::named(name).ok_or(format!(
                        "{name:?} is not a percentile such as p99, mean, max or errors"
                    ))?;
                    let value = latency(value)? as f64;
                    latencies.push((statistic, Bound { value, inclusive }));
                }
            }
        }
        let implied = if errors.is_none() { ",errors<1%" } else { "" };
        Ok(Self {
            text: format!("{}{implied}", text.trim()),
            latencies,
            errors: errors.unwrap_or(DEFAULT_ERRORS),
        })
    }
}

fn share(text: &str, inclusive: bool) -> Result<f64, String> {
    let percent = text.strip_suffix('%').map(|number| number.trim().parse());
    match percent {
        Some(Ok(0.0)) if !inclusive => Err("nothing is below 0%: write errors<=0%".into()),
        Some(Ok(percent @ 0.0..100.0)) => Ok(percent / 100.0),
        _ => Err("errors are limited by a percentage below 100, such as 0.1%".into()),
    }
}

/// Elsewhere a bare number is seconds, which nobody means by `p99<2`.
fn latency(text: &str) -> Result<Nanos, String> {
    if text.parse::<f64>().is_ok() {
        return Err(format!("the latency {text} needs a unit, such as ms"));
    }
    units::positive_duration(text)
}

impl fmt::Display for CapacityLimits {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str(&self.text)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn limits_are_read_with_their_units() {
        let limits: CapacityLimits = "p50 < 2ms, mean<=300us,errors<0.1%".parse().unwrap();
        let [(Statistic::Quantile(0.5), median), (Statistic::Mean, mean)] = limits.latencies[..]
        else {
            panic!("{limits:?}");
        };
        assert!(median.admits(1_999_999.0) && !median.admits(2e6));
        assert!(mean.admits(3e5) && !mean.admits(300_001.0));
        assert!(limits.errors.admits(0.0009) && !limits.errors.admits(0.001));
        assert_eq!(Statistic::named("p999"), Statistic::named("p99.9"));
    }

    #[test]
    fn errors_are_limited_even_when_left_out() {
        let limits: CapacityLimits = "p99<2ms".parse().unwrap();
        assert_eq!(limits, "p99<2ms,errors<1%".parse().unwrap());
    }

    #[test]
    fn bad_limits_are_refused() {
        let bad = "p99 p99>2ms p99<2 p99<0ms p0<1ms p101<1ms pnan<1ms rps<5 p99<2ms, errors<1 \
                   errors<0% errors<100% errors<-1% errors<nan% errors<1%,errors<2%";
        for text in bad.split(' ').chain([""]) {
            assert!(text.parse::<CapacityLimits>().is_err(), "{text}");
        }
    }
}
