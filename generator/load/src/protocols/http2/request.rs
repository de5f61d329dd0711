//! A request's header blocks, encoded once.
//!
//! A repeated request puts its headers in the server's HPACK table the first time that a
//! connection carries it, and refers to them after that, as a browser would. Nothing is evicted:
//! once the table is full, other requests spell their headers out.

use tailwatch_common::http2 as frame;

use super::hpack::{FIRST_DYNAMIC, TABLE_SIZE};
use crate::protocols::fields::{write_integer, write_string};
use crate::protocols::{Message, Outgoing};

const ENTRY_OVERHEAD: usize = 32;

/// Tracks which of our headers are in the server's dynamic table.
#[derive(Default)]
pub struct Table {
    /// Each request in it, by its address, with how many entries there were after its own.
    requests: Vec<(usize, usize)>,
    entries: usize,
    size: usize,
    /// The server shrank it, and must be told that we have stopped using it.
    shrunk: bool,
    block: Vec<u8>,
}

#[derive(Default)]
pub struct Head {
    literal: Vec<u8>,
    inserting: Vec<u8>,
    /// For when its entries are the table's newest.
    indexed: Vec<u8>,
    /// None for each field that goes in the table.
    fields: Vec<Option<Vec<u8>>>,
    entries: usize,
    table_size: usize,
}

impl Head {
    pub fn encode(message: &Message) -> Self {
        let mut head = Self::default();
        for (name, value) in message.fields() {
            let start = head.literal.len();
            if let Some(index) = static_index(name, value) {
                head.literal.push(0x80 | index);
            } else {
                head.literal.push(0);
                write_string(&mut head.literal, name.to_ascii_lowercase().as_bytes());
                write_string(&mut head.literal, value.as_bytes());
            }
            if !message.repeated {
                continue;
            }
            let plain = &head.literal[start..];
            let size = name.len() + value.len() + ENTRY_OVERHEAD;
            if plain.len() > 1 && head.table_size + size <= TABLE_SIZE {
                head.inserting.push(0x40);
                head.inserting.extend(&plain[1..]);
                head.table_size += size;
                head.entries += 1;
                head.fields.push(None);
            } else {
                head.inserting.extend(plain);
                head.fields.push(Some(plain.to_vec()));
            }
        }
        let mut indexed = Vec::new();
        head.refer(0, &mut indexed);
        Self { indexed, ..head }
    }

    /// Writes the block for a table that has `newer` entries on top of this request's.
    fn refer(&self, newer: usize, block: &mut Vec<u8>) {
        let mut index = FIRST_DYNAMIC + newer + self.entries;
        for field in &self.fields {
            if let Some(plain) = field {
                block.extend(plain);
            } else {
                index -= 1;
                write_integer(block, 0x80, 7, index);
            }
        }
    }
}

impl Table {
    pub(super) fn stop_using(&mut self) {
        self.requests.clear();
        (self.size, self.shrunk) = (TABLE_SIZE, true);
    }

    #[inline]
    pub(super) fn write_headers(&mut self, request: &Outgoing, stream: u32, out: &mut Vec<u8>) {
        let crate::protocols::Head::Http2(head) = &request.head else {
            unreachable!("the request is in another protocol");
        };
        let block = self.block_for(head, matches!(request, Outgoing::Prepared(_)));
        frame::write_block(out, stream, block, request.body.is_empty());
    }

    /// Heads are identified by address, so only one that `outlives` the table is added to it.
    #[inline]
    fn block_for<'a>(&'a mut self, head: &'a Head, outlives: bool) -> &'a [u8] {
        let address = std::ptr::from_ref(head).addr();
        self.block.clear();
        match self.requests.iter().find(|(known, _)| *known == address) {
            Some(&(_, entries)) if entries == self.entries => return &head.indexed,
            Some(&(_, entries)) => head.refer(self.entries - entries, &mut self.block),
            None if std::mem::take(&mut self.shrunk) => {
                self.block.push(frame::EMPTY_TABLE_UPDATE);
                self.block.extend(&head.literal);
            }
            None if outlives && head.entries > 0 && self.size + head.table_size <= TABLE_SIZE => {
                self.size += head.table_size;
                self.entries += head.entries;
                self.requests.push((address, self.entries));
                return &head.inserting;
            }
            None => return &head.literal,
        }
        &self.block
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
