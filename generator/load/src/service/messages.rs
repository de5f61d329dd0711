//! The stream's messages, as in `proto/service.proto`. Numbers from 1000 up are not Nighthawk's.

use prost::{Message, Oneof};

use super::output::Output;

#[derive(Message)]
pub struct ExecutionRequest {
    #[prost(oneof = "Command", tags = "1, 2, 3")]
    pub command: Option<Command>,
}

#[derive(Oneof)]
pub enum Command {
    #[prost(message, tag = "1")]
    Start(StartRequest),
    #[prost(message, tag = "2")]
    Update(UpdateRequest),
    #[prost(message, tag = "3")]
    Cancel(()),
}

#[derive(Message)]
pub struct StartRequest {
    /// Still encoded, since decoding drops the options that must be refused.
    #[prost(bytes = "vec", tag = "1")]
    pub options: Vec<u8>,
    #[prost(bool, tag = "1000")]
    pub report_progress: bool,
}

#[derive(Message)]
pub struct UpdateRequest {
    #[prost(double, optional, tag = "1000")]
    pub requests_per_second: Option<f64>,
}

#[derive(Message)]
pub struct ExecutionResponse {
    #[prost(message, optional, tag = "1")]
    pub output: Option<Output>,
    #[prost(message, optional, tag = "7")]
    pub error_detail: Option<ErrorDetail>,
    #[prost(message, optional, tag = "1000")]
    pub progress: Option<Progress>,
    #[prost(string, repeated, tag = "1001")]
    pub warnings: Vec<String>,
}

impl ExecutionResponse {
    pub fn error(code: tonic::Code, message: impl Into<String>) -> Self {
        let (code, message) = (code as i32, message.into());
        Self {
            error_detail: Some(ErrorDetail { code, message }),
            ..Self::default()
        }
    }
}

/// `google.rpc.Status`.
#[derive(Message)]
pub struct ErrorDetail {
    #[prost(int32, tag = "1")]
    code: i32,
    #[prost(string, tag = "2")]
    message: String,
}

/// Read from the lines that `--control` prints.
#[derive(Message, serde::Deserialize)]
pub struct Progress {
    #[prost(uint64, tag = "1")]
    second: u64,
    #[prost(uint64, tag = "2")]
    completed: u64,
    #[prost(uint64, tag = "3")]
    errors: u64,
    #[prost(uint64, optional, tag = "4")]
    p50_ns: Option<u64>,
    #[prost(uint64, optional, tag = "5")]
    p99_ns: Option<u64>,
}

/// `google.protobuf.Duration` and `Timestamp` have the same fields.
#[derive(Clone, Copy, Message)]
pub struct Time {
    #[prost(int64, tag = "1")]
    pub seconds: i64,
    #[prost(int32, tag = "2")]
    pub nanos: i32,
}

impl Time {
    pub fn in_nanos(self) -> i128 {
        i128::from(self.seconds) * 1_000_000_000 + i128::from(self.nanos)
    }
}
