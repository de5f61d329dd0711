//! Addresses to listen on.

use std::fmt::{self, Display};
use std::fs;
use std::io::{self, ErrorKind};
use std::net::SocketAddr;
use std::os::unix::fs::FileTypeExt;
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::str::FromStr;

use socket2::{SockAddr, Socket, Type};

#[derive(Clone)]
pub enum Address {
    Tcp(SocketAddr),
    Unix(PathBuf),
}

impl FromStr for Address {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        match text.strip_prefix("unix:") {
            Some(path) if !path.is_empty() => Ok(Self::Unix(path.into())),
            _ => (text.parse().map(Self::Tcp))
                .map_err(|_| "expected an address such as 127.0.0.1:8080, [::1]:8080 or unix:PATH"),
        }
    }
}

impl Display for Address {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Tcp(address) => address.fmt(formatter),
            Self::Unix(path) => write!(formatter, "unix:{}", path.display()),
        }
    }
}

pub struct Listener {
    pub socket: Socket,
    /// With the port that was really bound.
    pub address: Address,
}

impl Listener {
    pub fn bind(address: &Address) -> Result<Self, String> {
        Self::try_bind(address).map_err(|error| format!("cannot listen on {address}: {error}"))
    }

    fn try_bind(address: &Address) -> io::Result<Self> {
        let wanted = match address {
            Address::Tcp(address) => SockAddr::from(*address),
            Address::Unix(path) => {
                remove_if_abandoned(path)?;
                SockAddr::unix(path)?
            }
        };
        let socket = Socket::new(wanted.domain(), Type::STREAM.nonblocking(), None)?;
        if !wanted.is_unix() {
            socket.set_reuse_address(true)?;
            // Accepted sockets inherit it.
            socket.set_tcp_nodelay(true)?;
        }
        if wanted.is_ipv6() {
            // So that 0.0.0.0 and [::] can share a port.
            socket.set_only_v6(true)?;
        }
        socket.bind(&wanted)?;
        // The kernel lowers this to net.core.somaxconn.
        socket.listen(i32::MAX)?;
        let address = socket
            .local_addr()?
            .as_socket()
            .map_or(address.clone(), Address::Tcp);
        Ok(Self { socket, address })
    }
}

impl Drop for Listener {
    fn drop(&mut self) {
        if let Address::Unix(path) = &self.address {
            let _ = fs::remove_file(path);
        }
    }
}

/// A server that was killed leaves its socket's file behind.
fn remove_if_abandoned(path: &Path) -> io::Result<()> {
    let abandoned = path
        .symlink_metadata()
        .is_ok_and(|metadata| metadata.file_type().is_socket())
        && UnixStream::connect(path)
            .is_err_and(|error| error.kind() == ErrorKind::ConnectionRefused);
    if abandoned {
        fs::remove_file(path)
    } else {
        Ok(())
    }
}
