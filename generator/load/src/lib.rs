//! An HTTP load generator: one pinned event loop per core, with no allocation per prepared request.
//!
//! `config` turns flags into settings, `pacing` says when requests are due, `protocol` speaks
//! HTTP without doing I/O, `net` does the I/O, `engine` joins them, and `output` prints `results`.
//! `feed` and `tracing` read requests and export spans on threads of their own. `connections`,
//! `capacity` and `service` are other ways to run.

pub mod capacity;
pub mod clock;
pub mod config;
pub mod connections;
pub mod engine;
pub mod feed;
pub mod net;
pub mod output;
pub mod pacing;
pub mod protocol;
pub mod results;
pub mod service;
pub mod tracing;
