//! Flags for the local end of each connection.

use std::net::IpAddr;

use crate::net::bandwidth;

#[derive(clap::Args, Clone, Debug)]
#[group(skip)]
#[command(next_help_heading = None)]
pub struct SourceFlags {
    /// Connect from this local address. Repeat it to spread connections over several
    #[arg(long, value_name = "IP", conflicts_with = "unix_socket")]
    pub source_address: Vec<IpAddr>,
    /// Connect from every address of the interfaces whose names start with this
    #[arg(long, value_name = "PREFIX", conflicts_with = "unix_socket")]
    pub source_interface: Option<String>,
    /// Bits a second that the link to the target carries, such as 10G [default: the interface's]
    #[arg(long, value_name = "BITS", value_parser = bandwidth::parse_speed, conflicts_with = "unix_socket")]
    pub link_speed: Option<f64>,
}
