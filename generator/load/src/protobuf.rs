//! The gRPC messages, which `build.rs` generates from `proto/`, and the conversions that they need.

pub mod service {
    include!(concat!(env!("OUT_DIR"), "/nighthawk.client.rs"));
}

pub mod request_source {
    include!(concat!(env!("OUT_DIR"), "/nighthawk.request_source.rs"));
}

use prost::Message;
use serde::de::Error;
use serde::{Deserialize, Deserializer};
use serde_json::Value;
use tailwatch_common::clock::SECOND;
use tailwatch_common::duration;
use time::OffsetDateTime;
use time::format_description::well_known::Rfc3339;

pub use request_source::header_map::HeaderValue;

impl HeaderValue {
    pub fn into_pair(self) -> Result<(String, String), &'static str> {
        if self.raw_value.is_empty() {
            return Ok((self.key, self.value));
        }
        let value = String::from_utf8(self.raw_value);
        Ok((self.key, value.map_err(|_| "a header is not UTF-8")?))
    }
}

/// Stands for both `google.protobuf.Duration` and `Timestamp`, which have the same fields.
#[derive(Clone, Copy, Eq, Hash, Message, PartialEq)]
pub struct Time {
    #[prost(int64, tag = "1")]
    seconds: i64,
    #[prost(int32, tag = "2")]
    nanos: i32,
}

impl Time {
    pub fn in_nanos(self) -> i128 {
        i128::from(self.seconds) * i128::from(SECOND) + i128::from(self.nanos)
    }
}

impl<'de> Deserialize<'de> for Time {
    fn deserialize<D: Deserializer<'de>>(json: D) -> Result<Self, D::Error> {
        let text = String::deserialize(json)?;
        let nanos = match OffsetDateTime::parse(&text, &Rfc3339) {
            Ok(instant) => instant.unix_timestamp_nanos() as u64,
            Err(_) => duration::parse(&text).map_err(Error::custom)?,
        };
        Ok(Self {
            seconds: (nanos / SECOND) as i64,
            nanos: (nanos % SECOND) as i32,
        })
    }
}

fn quoted_integer<'de, D: Deserializer<'de>, Count: From<u64>>(json: D) -> Result<Count, D::Error> {
    let count = String::deserialize(json)?.parse::<u64>();
    count.map(Count::from).map_err(Error::custom)
}

/// Encodes the options that readers of the output need, even if the client left them out.
fn main_options<'de, D: Deserializer<'de>>(json: D) -> Result<Vec<u8>, D::Error> {
    let used = Value::deserialize(json)?;
    let number = |key: &str| u32::deserialize(&used[key]).ok();
    let options = service::CommandLineOptions {
        requests_per_second: number("requests_per_second"),
        connections: number("connections"),
        duration: Time::deserialize(&used["duration"]).ok(),
        concurrency: used["concurrency"].as_str().map(Into::into),
        ..Default::default()
    };
    Ok(options.encode_to_vec())
}
