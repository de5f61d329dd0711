//! Nighthawk's `Output`, read from the `json` format, which is its JSON form.

use prost::Message;
use serde::de::Error;
use serde::{Deserialize, Deserializer};
use serde_json::Value;
use time::OffsetDateTime;
use time::format_description::well_known::Rfc3339;

use super::messages::Time;
use super::options::RunOptions;
use crate::clock::SECOND;
use crate::config::units;

#[derive(Message, Deserialize)]
pub struct Output {
    #[prost(message, optional, tag = "1")]
    timestamp: Option<Time>,
    #[prost(bytes = "vec", tag = "2")]
    #[serde(deserialize_with = "main_options")]
    options: Vec<u8>,
    #[prost(message, repeated, tag = "3")]
    results: Vec<Scope>,
    #[prost(message, optional, tag = "4")]
    version: Option<BuildVersion>,
}

impl Output {
    /// The client's options are returned as it sent them, over the main ones' defaults.
    pub fn read(json: &[u8], options: &[u8]) -> Result<Self, serde_json::Error> {
        let mut output: Self = serde_json::from_slice(json)?;
        // Protobuf merges messages that are joined.
        output.options.extend(options);
        Ok(output)
    }
}

/// Nighthawk's `Result`.
#[derive(Message, Deserialize)]
struct Scope {
    #[prost(string, tag = "1")]
    name: String,
    #[prost(message, repeated, tag = "2")]
    statistics: Vec<Statistic>,
    #[prost(message, repeated, tag = "3")]
    counters: Vec<Counter>,
    #[prost(message, optional, tag = "4")]
    execution_duration: Option<Time>,
    #[prost(message, optional, tag = "5")]
    execution_start: Option<Time>,
}

#[derive(Message, Deserialize)]
struct Statistic {
    #[prost(uint64, tag = "1")]
    #[serde(deserialize_with = "count")]
    count: u64,
    #[prost(string, tag = "2")]
    id: String,
    #[prost(message, optional, tag = "3")]
    mean: Option<Time>,
    #[prost(message, optional, tag = "4")]
    pstdev: Option<Time>,
    #[prost(message, repeated, tag = "5")]
    percentiles: Vec<Percentile>,
    #[prost(message, optional, tag = "6")]
    min: Option<Time>,
    #[prost(message, optional, tag = "7")]
    max: Option<Time>,
    #[prost(double, optional, tag = "8")]
    raw_mean: Option<f64>,
    #[prost(double, optional, tag = "10")]
    raw_pstdev: Option<f64>,
    #[prost(uint64, optional, tag = "12")]
    #[serde(default, deserialize_with = "count")]
    raw_min: Option<u64>,
    #[prost(uint64, optional, tag = "13")]
    #[serde(default, deserialize_with = "count")]
    raw_max: Option<u64>,
}

#[derive(Message, Deserialize)]
struct Percentile {
    #[prost(message, optional, tag = "1")]
    duration: Option<Time>,
    #[prost(double, tag = "2")]
    percentile: f64,
    #[prost(uint64, tag = "3")]
    #[serde(deserialize_with = "count")]
    count: u64,
}

#[derive(Message, Deserialize)]
struct Counter {
    #[prost(string, tag = "1")]
    name: String,
    #[prost(uint64, tag = "2")]
    #[serde(deserialize_with = "count")]
    value: u64,
}

#[derive(Message, Deserialize)]
struct BuildVersion {
    #[prost(message, optional, tag = "1")]
    version: Option<SemanticVersion>,
}

#[derive(Message, Deserialize)]
struct SemanticVersion {
    #[prost(uint32, tag = "1")]
    major_number: u32,
    #[prost(uint32, tag = "2")]
    minor_number: u32,
    #[prost(uint32, tag = "3")]
    patch: u32,
}

impl<'de> Deserialize<'de> for Time {
    fn deserialize<D: Deserializer<'de>>(json: D) -> Result<Self, D::Error> {
        let text = String::deserialize(json)?;
        let nanos = match OffsetDateTime::parse(&text, &Rfc3339) {
            Ok(instant) => instant.unix_timestamp_nanos() as u64,
            Err(_) => units::duration(&text).map_err(Error::custom)?,
        };
        Ok(Self {
            seconds: (nanos / SECOND) as i64,
            nanos: (nanos % SECOND) as i32,
        })
    }
}

fn count<'de, D: Deserializer<'de>, Count: From<u64>>(json: D) -> Result<Count, D::Error> {
    let count = String::deserialize(json)?.parse::<u64>();
    count.map(Count::from).map_err(Error::custom)
}

/// Those that readers of the output divide by, whether or not the client gave them.
fn main_options<'de, D: Deserializer<'de>>(json: D) -> Result<Vec<u8>, D::Error> {
    let used = Value::deserialize(json)?;
    let number = |key: &str| u32::deserialize(&used[key]).ok();
    let options = RunOptions {
        requests_per_second: number("requests_per_second"),
        connections: number("connections"),
        duration: Time::deserialize(&used["duration"]).ok(),
        concurrency: used["concurrency"].as_str().map(Into::into),
        ..RunOptions::default()
    };
    Ok(options.encode_to_vec())
}
