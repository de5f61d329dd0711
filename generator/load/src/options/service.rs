//! Flags for running as a gRPC service.

use std::net::{Ipv4Addr, SocketAddr, ToSocketAddrs};
use std::path::PathBuf;

#[derive(clap::Args, Clone, Debug)]
#[group(skip)]
#[command(next_help_heading = "Service")]
pub struct ServiceFlags {
    /// Take runs from gRPC clients at HOST:PORT, or at a bare PORT on loopback
    #[arg(long, value_name = "ADDRESS", value_parser = address)]
    pub serve: Option<SocketAddr>,
    /// Clients must send this file's token. Needed to listen beyond loopback
    #[arg(long, value_name = "FILE", requires = "serve")]
    pub serve_token_file: Option<PathBuf>,
}

fn address(text: &str) -> Result<SocketAddr, String> {
    if let Ok(port) = text.parse::<u16>() {
        return Ok((Ipv4Addr::LOCALHOST, port).into());
    }
    let found = text.to_socket_addrs();
    let mut found = found.map_err(|cause| format!("expected HOST:PORT or a port: {cause}"))?;
    found.next().ok_or("the name has no address".into())
}
