//! Flags are checked once, here, and the rest of the program trusts the settings.

mod combinations;
pub mod flags;
pub mod mix;
pub mod request;
pub mod settings;
pub mod target;
pub mod tls;
pub mod units;
mod unsupported;
