//! The request's header blocks, encoded once.
//!
//! A connection's first request puts its headers in the server's HPACK table and the rest refer
//! to them, as a browser's would.

use super::frame;
use super::hpack::{FIRST_DYNAMIC, TABLE_SIZE, write_integer, write_string};
use crate::protocol::Message;

const ENTRY_OVERHEAD: usize = 32;

/// What the server's table holds of ours.
#[derive(Clone, Copy, PartialEq)]
pub enum Table {
    Empty,
    Filled,
    /// The server shrank it, and must be told that we have stopped using it.
    Shrunk,
    Unused,
}

pub struct Request {
    inserting: Vec<u8>,
    indexed: Vec<u8>,
    /// Starts with a one-byte update of the table's size to zero.
    literal: Vec<u8>,
    pub(super) body: Vec<u8>,
    pub(super) is_head: bool,
    pub(super) latency_header: Option<String>,
}

impl Request {
    pub fn encode(message: &Message) -> Self {
        let pseudo = [
            (":method", message.method),
            (":scheme", message.scheme),
            (":authority", message.authority),
            (":path", message.path),
        ];
        let given = message
            .headers
            .iter()
            .map(|(name, value)| (name.as_str(), value.as_str()));
        let (mut inserting, mut literal) = (Vec::new(), vec![0x20]);
        let mut fields = Vec::new();
        let (mut entries, mut table_size) = (0, 0);
        for (name, value) in pseudo.into_iter().chain(given) {
            let name = name.to_ascii_lowercase();
            let field = |out: &mut Vec<u8>, kind: u8| match static_index(&name, value) {
                Some(index) => out.push(0x80 | index),
                None => {
                    out.push(kind);
                    write_string(out, name.as_bytes());
                    write_string(out, value.as_bytes());
                }
            };
            let mut plain = Vec::new();
            field(&mut plain, 0x00);
            literal.extend(&plain);
            let size = name.len() + value.len() + ENTRY_OVERHEAD;
            if plain.len() > 1 && table_size + size <= TABLE_SIZE {
                field(&mut inserting, 0x40);
                table_size += size;
                entries += 1;
                fields.push(None);
            } else {
                inserting.extend(&plain);
                fields.push(Some(plain));
            }
        }
        let mut indexed = Vec::new();
        for field in fields {
            if let Some(plain) = field {
                indexed.extend(plain);
            } else {
                entries -= 1;
                write_integer(&mut indexed, 0x80, 7, FIRST_DYNAMIC + entries);
            }
        }
        Self {
            inserting,
            indexed,
            literal,
            body: message.body.to_vec(),
            is_head: message.method == "HEAD",
            latency_header: message.latency_header.map(String::from),
        }
    }

    pub(super) fn write_headers(&self, table: &mut Table, stream: u32, out: &mut Vec<u8>) {
        let (mut block, next) = match table {
            Table::Empty => (&self.inserting[..], Table::Filled),
            Table::Filled => (&self.indexed[..], Table::Filled),
            Table::Shrunk => (&self.literal[..], Table::Unused),
            Table::Unused => (&self.literal[1..], Table::Unused),
        };
        *table = next;
        let mut kind = frame::HEADERS;
        let mut flags = if self.body.is_empty() {
            frame::END_STREAM
        } else {
            0
        };
        while let Some((piece, rest @ [_, ..])) = block.split_at_checked(frame::LARGEST) {
            frame::write(out, kind, flags, stream, piece);
            (block, kind, flags) = (rest, frame::CONTINUATION, 0);
        }
        frame::write(out, kind, flags | frame::END_HEADERS, stream, block);
    }
}

/// From RFC 7541, appendix A.
fn static_index(name: &str, value: &str) -> Option<u8> {
    match (name, value) {
        (":method", "GET") => Some(2),
        (":method", "POST") => Some(3),
        (":path", "/") => Some(4),
        (":scheme", "http") => Some(6),
        (":scheme", "https") => Some(7),
        _ => None,
    }
}
