//! Flags that describe the request, and what its response must contain.

use std::num::NonZeroUsize;
use std::path::PathBuf;

use crate::protocols::grpc;

#[derive(clap::Args, Clone, Debug)]
#[group(skip)]
#[command(next_help_heading = "Request")]
pub struct RequestFlags {
    /// The request's method
    #[arg(long, default_value = "GET", value_name = "METHOD")]
    pub request_method: String,
    /// 'Name: value'. Repeat it for each header
    #[arg(long, value_name = "HEADER")]
    pub request_header: Vec<String>,
    /// More headers, one a line. Unlike arguments, a file can be kept from other users
    #[arg(long, value_name = "FILE")]
    pub request_header_file: Option<PathBuf>,
    /// The header file for the --versus target, in place of --request-header-file
    #[arg(long, value_name = "FILE", requires = "versus")]
    pub versus_header_file: Option<PathBuf>,
    /// Send a body of this many bytes
    #[arg(long, value_name = "BYTES")]
    pub request_body_size: Option<u64>,
    /// Send this file as the body
    #[arg(long, value_name = "FILE", conflicts_with = "request_body_size")]
    pub request_body_file: Option<PathBuf>,
    /// Send each HTTP/1.1 body in chunks of this many bytes, in place of a Content-Length
    #[arg(long, value_name = "BYTES")]
    pub request_chunk_size: Option<NonZeroUsize>,
    /// A JSON list of named, weighted requests. What they leave out comes from the flags and the
    /// URL
    #[arg(long, value_name = "FILE")]
    pub mix: Option<PathBuf>,
    /// The mix for the --versus target, in place of --mix
    #[arg(long, value_name = "FILE", requires = "versus")]
    pub versus_mix: Option<PathBuf>,
    /// The statuses that succeed, such as 200,204 [default: any below 400]
    #[arg(long, value_name = "STATUSES", value_delimiter = ',')]
    pub expect_status: Vec<u16>,
    /// A response succeeds only if its body contains this text
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    pub expect_body: Option<String>,
    /// A response succeeds only with this header: 'Name: value', or 'Name' for any value. Repeat it
    /// for each
    #[arg(long, value_name = "HEADER")]
    pub expect_header: Vec<String>,
    /// A response succeeds only with this trailer, written as for --expect-header
    #[arg(long, value_name = "TRAILER")]
    pub expect_trailer: Vec<String>,
    /// The gRPC statuses that succeed, such as OK,NOT_FOUND or 0,5 [default: OK]
    #[arg(long, value_name = "STATUSES", value_delimiter = ',')]
    pub expect_grpc_status: Vec<grpc::Status>,
}
