//! Sockets, TLS and the few other things that need system calls.

mod datagrams;
pub mod link;
mod poller;
mod route;
pub mod sources;
pub mod system;
mod transport;

pub use datagrams::Datagrams;
pub use poller::{Event, Poller};
pub use transport::{Received, TlsClient, Transport, keep_timestamps_on};
