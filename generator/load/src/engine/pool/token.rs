//! The epoll token of a pooled connection.
//!
//! From the top bit down it holds the side (1 bit), the protocol (2), the slot in the pool (29) and
//! a serial number (32). The serial number tells apart connections that have used the same slot.

use crate::protocols::Protocol;

pub fn new(side: usize, protocol: Protocol, slot: usize, serial: u32) -> u64 {
    (side as u64) << 63 | (protocol as u64) << 61 | (slot as u64) << 32 | u64::from(serial)
}

pub fn side(token: u64) -> usize {
    (token >> 63) as usize
}

pub fn has_protocol(token: u64, protocol: Protocol) -> bool {
    (token >> 61) & 0b11 == protocol as u64
}

pub fn slot(token: u64) -> usize {
    (token >> 32) as usize & ((1 << 29) - 1)
}
