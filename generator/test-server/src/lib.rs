//! An HTTP server that does as little as it can, to test load generators and proxies against.
//! docs/reference/generator/test-server.md is its manual.

mod acceptor;
mod connection;
pub mod http1;
pub mod http2;
pub mod listener;
pub mod options;
pub mod reply;
pub mod responder;
mod timer;
pub mod tls;
pub mod worker;
