//! Asks the kernel which interface a packet would leave by, as `ip route get` does.

use std::ffi::CStr;
use std::io::Read;
use std::net::IpAddr;

use socket2::{Domain, Protocol, Socket, Type};

/// The sizes of `nlmsghdr` and `rtmsg`, which come before the attributes.
const HEADER_SIZE: usize = 16;
const ROUTE_SIZE: usize = 12;

#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub struct Interface {
    pub index: u32,
    pub name: String,
}

pub fn interface(source: Option<IpAddr>, destination: IpAddr) -> Option<Interface> {
    let protocol = Protocol::from(libc::NETLINK_ROUTE);
    let kind = Type::DGRAM.nonblocking();
    let socket = Socket::new(Domain::from(libc::AF_NETLINK), kind, Some(protocol)).ok()?;
    // The kernel has answered by the time that this returns.
    socket.send(&question(source, destination)).ok()?;
    let mut answer = [0; 4096];
    let length = (&socket).read(&mut answer).ok()?;
    let index = outgoing_index(&answer[..length])?;
    let mut name = [0u8; libc::IF_NAMESIZE];
    // SAFETY: the buffer has the size that the function asks for.
    if unsafe { libc::if_indextoname(index, name.as_mut_ptr().cast()) }.is_null() {
        return None;
    }
    let name = CStr::from_bytes_until_nul(&name).ok()?;
    let name = name.to_str().ok()?.into();
    Some(Interface { index, name })
}

fn question(source: Option<IpAddr>, destination: IpAddr) -> Vec<u8> {
    let (family, bits) = match destination {
        IpAddr::V4(_) => (libc::AF_INET, 32),
        IpAddr::V6(_) => (libc::AF_INET6, 128),
    };
    let mut message = vec![0; HEADER_SIZE];
    message.extend([family as u8, bits, source.map_or(0, |_| bits)]);
    message.resize(HEADER_SIZE + ROUTE_SIZE, 0);
    for (kind, address) in [(libc::RTA_DST, Some(destination)), (libc::RTA_SRC, source)] {
        let octets = match address {
            Some(IpAddr::V4(address)) => address.octets().to_vec(),
            Some(IpAddr::V6(address)) => address.octets().to_vec(),
            None => continue,
        };
        message.extend((4 + octets.len() as u16).to_ne_bytes());
        message.extend(kind.to_ne_bytes());
        message.extend(octets);
    }
    let length = message.len() as u32;
    message[..4].copy_from_slice(&length.to_ne_bytes());
    message[4..6].copy_from_slice(&libc::RTM_GETROUTE.to_ne_bytes());
    message[6..8].copy_from_slice(&(libc::NLM_F_REQUEST as u16).to_ne_bytes());
    message
}

fn outgoing_index(answer: &[u8]) -> Option<u32> {
    let short = |bytes: &[u8], at| Some(u16::from_ne_bytes(*bytes.get(at..)?.first_chunk()?));
    if short(answer, 4)? != libc::RTM_NEWROUTE {
        return None;
    }
    let mut attributes = answer.get(HEADER_SIZE + ROUTE_SIZE..)?;
    while short(attributes, 2)? != libc::RTA_OIF {
        let length = usize::from(short(attributes, 0)?).max(4);
        attributes = attributes.get(length.next_multiple_of(4)..)?;
    }
    Some(u32::from_ne_bytes(*attributes[4..].first_chunk()?))
}
