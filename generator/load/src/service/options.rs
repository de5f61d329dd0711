//! Nighthawk's `CommandLineOptions`. Prost reads protobuf's wrapper types as plain values.

use std::collections::BTreeMap;

use prost::Message;
use prost::encoding::{DecodeContext, decode_key, skip_field};

use super::messages::Time;
use crate::feed::HeaderValue;

const MOST_RECENTLY_USED: i32 = 1;
const LACKING: [(u32, &str); 10] = [
    (13, "tls_context"),
    (27, "transport_socket"),
    (34, "stats_sinks"),
    (37, "request_source_plugin_config"),
    (109, "upstream_bind_config"),
    (110, "stats_flush_interval_duration"),
    (111, "http3_protocol_options"),
    (112, "user_defined_plugin_configs"),
    (114, "tunnel_options"),
    (120, "rate_limiter_plugin_config"),
];

/// Fields 7, 8 and 106 (verbosity, output format and the execution's id) say nothing about the
/// load. They are accepted, and returned with the output.
#[derive(Message)]
pub struct RunOptions {
    #[prost(message, optional, tag = "1")]
    pub requests_per_second: Option<u32>,
    #[prost(message, optional, tag = "2")]
    pub connections: Option<u32>,
    #[prost(message, optional, tag = "3")]
    pub duration: Option<Time>,
    #[prost(message, optional, tag = "4")]
    pub timeout: Option<Time>,
    #[prost(message, optional, tag = "5")]
    pub h2: Option<bool>,
    #[prost(message, optional, tag = "6")]
    pub concurrency: Option<String>,
    #[prost(message, optional, tag = "9")]
    pub prefetch_connections: Option<bool>,
    #[prost(message, optional, tag = "10")]
    pub burst_size: Option<u32>,
    #[prost(message, optional, tag = "11")]
    pub address_family: Option<i32>,
    #[prost(message, optional, tag = "12")]
    pub request_options: Option<RequestOptions>,
    #[prost(message, optional, tag = "14")]
    pub max_pending_requests: Option<u32>,
    #[prost(message, optional, tag = "15")]
    pub max_active_requests: Option<u32>,
    #[prost(message, optional, tag = "16")]
    pub max_requests_per_connection: Option<u32>,
    #[prost(message, optional, tag = "17")]
    pub sequencer_idle_strategy: Option<i32>,
    #[prost(message, optional, tag = "18")]
    pub uri: Option<String>,
    #[prost(message, optional, tag = "19")]
    pub trace: Option<String>,
    #[prost(btree_map = "string, uint64", tag = "20")]
    pub termination_predicates: BTreeMap<String, u64>,
    #[prost(message, optional, tag = "21")]
    pub open_loop: Option<bool>,
    #[prost(message, optional, tag = "23")]
    pub experimental_h1_connection_reuse_strategy: Option<i32>,
    #[prost(btree_map = "string, uint64", tag = "24")]
    pub failure_predicates: BTreeMap<String, u64>,
    #[prost(message, optional, tag = "25")]
    pub jitter_uniform: Option<Time>,
    #[prost(message, optional, tag = "26")]
    pub request_source: Option<RequestSource>,
    #[prost(string, repeated, tag = "28")]
    pub labels: Vec<String>,
    #[prost(message, optional, tag = "29")]
    pub multi_target: Option<MultiTarget>,
    #[prost(message, optional, tag = "30")]
    pub experimental_h2_use_multiple_connections: Option<bool>,
    #[prost(message, optional, tag = "31")]
    pub nighthawk_service: Option<String>,
    #[prost(message, optional, tag = "32")]
    pub simple_warmup: Option<bool>,
    #[prost(message, optional, tag = "33")]
    pub no_duration: Option<bool>,
    #[prost(message, optional, tag = "35")]
    pub stats_flush_interval: Option<u32>,
    #[prost(message, optional, tag = "36")]
    pub latency_response_header_name: Option<String>,
    #[prost(message, optional, tag = "105")]
    pub scheduled_start: Option<Time>,
    #[prost(message, optional, tag = "107")]
    pub protocol: Option<i32>,
    #[prost(message, optional, tag = "108")]
    pub max_concurrent_streams: Option<u32>,
    #[prost(message, optional, tag = "113")]
    pub no_default_failure_predicates: Option<bool>,
}

#[derive(Message)]
pub struct RequestOptions {
    #[prost(int32, tag = "1")]
    pub request_method: i32,
    #[prost(message, repeated, tag = "2")]
    pub request_headers: Vec<HeaderValueOption>,
    #[prost(message, optional, tag = "3")]
    pub request_body_size: Option<u32>,
    #[prost(string, tag = "4")]
    pub json_body: String,
}

#[derive(Message)]
pub struct HeaderValueOption {
    #[prost(message, optional, tag = "1")]
    pub header: Option<HeaderValue>,
}

#[derive(Message)]
pub struct RequestSource {
    #[prost(string, tag = "19")]
    pub uri: String,
}

#[derive(Message)]
pub struct MultiTarget {
    #[prost(message, optional, tag = "1")]
    pub use_https: Option<bool>,
    #[prost(message, repeated, tag = "2")]
    pub endpoints: Vec<Endpoint>,
    #[prost(message, optional, tag = "3")]
    pub path: Option<String>,
}

#[derive(Message)]
pub struct Endpoint {
    #[prost(message, optional, tag = "1")]
    pub address: Option<String>,
    #[prost(message, optional, tag = "2")]
    pub port: Option<u32>,
}

impl RunOptions {
    /// Refuses every option that the run would not obey.
    pub fn read(encoded: &[u8]) -> Result<Self, String> {
        let malformed = |cause| format!("the options are malformed: {cause}");
        let mut rest = encoded;
        while !rest.is_empty() {
            let (number, kind) = decode_key(&mut rest).map_err(malformed)?;
            skip_field(kind, number, &mut rest, DecodeContext::default()).map_err(malformed)?;
            if let Some((_, name)) = LACKING.iter().find(|(lacking, _)| *lacking == number) {
                return Err(unsupported(name));
            }
            if !matches!(number, 1..=21 | 23..=36 | 105..=108 | 113) {
                return Err(unsupported(&format!("numbered {number}")));
            }
        }
        let mut options = Self::decode(encoded).map_err(malformed)?;
        if options.nighthawk_service.is_some() {
            options.forget_defaults();
        }
        // Nighthawk's defaults for limits that it does not apply to this protocol, and we would.
        if options.is_multiplexed() {
            options.connections.take_if(|count| *count == 100);
        } else {
            options.max_active_requests.take_if(|count| *count == 100);
            options
                .max_concurrent_streams
                .take_if(|count| *count == i32::MAX as u32);
        }
        let lacking = [
            (
                "experimental_h1_connection_reuse_strategy MRU",
                options.experimental_h1_connection_reuse_strategy == Some(MOST_RECENTLY_USED),
            ),
            (
                "experimental_h2_use_multiple_connections",
                options.experimental_h2_use_multiple_connections == Some(true),
            ),
            (
                "stats_flush_interval",
                options.stats_flush_interval.is_some(),
            ),
        ];
        match lacking.iter().find(|(_, given)| *given) {
            Some((name, _)) => Err(unsupported(name)),
            None => Ok(options),
        }
    }

    fn is_multiplexed(&self) -> bool {
        self.h2 == Some(true) || self.protocol.unwrap_or(0) > 0
    }

    /// Nighthawk's command line sends every option, even those that its user never gave.
    fn forget_defaults(&mut self) {
        let strategy = &mut self.experimental_h1_connection_reuse_strategy;
        strategy.take_if(|strategy| *strategy == MOST_RECENTLY_USED);
        self.stats_flush_interval.take_if(|seconds| *seconds == 5);
    }
}

fn unsupported(name: &str) -> String {
    format!("the option {name} is not supported")
}
