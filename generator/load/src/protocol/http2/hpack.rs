//! Just enough HPACK (RFC 7541) to pick a few numbers out of a reply.
//!
//! A general decoder spends its time undoing Huffman codes and copying strings into its table.
//! This one keeps only what each entry *means* to us. It needs no entry sizes either: indexes count
//! back from the newest entry, and a server never refers to one that it has evicted.

use std::collections::VecDeque;

use httlib_huffman::DecoderSpeed;

use crate::clock::Nanos;
use crate::protocol::{Violation, decimal, origin_latency};

pub(super) const TABLE_SIZE: usize = 4096;
pub(super) const FIRST_DYNAMIC: usize = 62;
/// An entry takes at least 32 bytes of the table.
const MOST_ENTRIES: usize = TABLE_SIZE / 32;
const BAD_BLOCK: Violation = "a reply's headers are not valid HPACK";

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Fields {
    pub status: Option<u16>,
    pub content_length: Option<u64>,
    pub origin_latency: Option<Nanos>,
}

#[derive(Clone, Copy, PartialEq)]
enum Name {
    Status,
    ContentLength,
    Latency,
    Other,
}

type Entry = (Name, Option<u64>);

struct Text<'a> {
    huffman: bool,
    bytes: &'a [u8],
}

pub struct Decoder {
    /// Each name that matters, as plain text and Huffman coded.
    names: Vec<(Name, [Vec<u8>; 2])>,
    table: VecDeque<Entry>,
    scratch: Vec<u8>,
}

impl Decoder {
    pub fn new(latency_header: Option<&str>) -> Self {
        let names = [
            (Name::Status, ":status"),
            (Name::ContentLength, "content-length"),
        ];
        let names = names
            .into_iter()
            .chain(latency_header.map(|name| (Name::Latency, name)));
        let spellings =
            |(name, text): (Name, &str)| (name, [text.into(), huffman(text.as_bytes())]);
        Self {
            names: names.map(spellings).collect(),
            table: VecDeque::new(),
            scratch: Vec::new(),
        }
    }

    pub fn decode(&mut self, mut block: &[u8]) -> Result<Fields, Violation> {
        let mut fields = Fields::default();
        while !block.is_empty() {
            match self.read_field(&mut block).ok_or(BAD_BLOCK)? {
                (Name::Status, value) => fields.status = value.and_then(|v| v.try_into().ok()),
                (Name::ContentLength, value) => fields.content_length = value,
                (Name::Latency, value) => fields.origin_latency = value,
                (Name::Other, _) => {}
            }
        }
        Ok(fields)
    }

    fn read_field(&mut self, block: &mut &[u8]) -> Option<Entry> {
        let (bits, remember) = match block.first()? {
            0x80.. => return self.entry(read_integer(block, 7)?),
            0x40.. => (6, true),
            0x20.. => {
                return (read_integer(block, 5)? <= TABLE_SIZE).then_some((Name::Other, None));
            }
            _ => (4, false),
        };
        let name = match read_integer(block, bits)? {
            0 => {
                let text = read_text(block)?;
                let known = self
                    .names
                    .iter()
                    .find(|(_, as_)| as_[text.huffman as usize] == text.bytes);
                known.map_or(Name::Other, |(name, _)| *name)
            }
            index => self.entry(index)?.0,
        };
        let text = read_text(block)?;
        let value = match name {
            Name::Other => None,
            Name::Latency => origin_latency(self.plain(text)?),
            _ => decimal(self.plain(text)?),
        };
        if remember {
            self.table.truncate(MOST_ENTRIES - 1);
            self.table.push_front((name, value));
        }
        Some((name, value))
    }

    fn entry(&self, index: usize) -> Option<Entry> {
        match index {
            0 => None,
            8..=14 => Some((
                Name::Status,
                Some([200, 204, 206, 304, 400, 404, 500][index - 8]),
            )),
            28 => Some((Name::ContentLength, None)),
            FIRST_DYNAMIC.. => self.table.get(index - FIRST_DYNAMIC).copied(),
            _ => Some((Name::Other, None)),
        }
    }

    fn plain<'a>(&'a mut self, text: Text<'a>) -> Option<&'a [u8]> {
        if !text.huffman {
            return Some(text.bytes);
        }
        self.scratch.clear();
        httlib_huffman::decode(text.bytes, &mut self.scratch, DecoderSpeed::FourBits).ok()?;
        Some(&self.scratch)
    }
}

pub(in crate::protocol) fn read_integer(block: &mut &[u8], bits: u32) -> Option<usize> {
    let full = (1 << bits) - 1;
    let mut value = usize::from(*block.split_off_first()?) & full;
    if value < full {
        return Some(value);
    }
    for shift in [0, 7, 14, 21] {
        let byte = usize::from(*block.split_off_first()?);
        value += (byte & 0x7f) << shift;
        if byte < 0x80 {
            return Some(value);
        }
    }
    None
}

fn read_text<'a>(block: &mut &'a [u8]) -> Option<Text<'a>> {
    let huffman = *block.first()? >= 0x80;
    let length = read_integer(block, 7)?;
    Some(Text {
        huffman,
        bytes: block.split_off(..length)?,
    })
}

pub(in crate::protocol) fn write_integer(out: &mut Vec<u8>, kind: u8, bits: u32, value: usize) {
    let full = (1 << bits) - 1;
    out.push(kind | value.min(full) as u8);
    if let Some(mut rest) = value.checked_sub(full) {
        while rest >= 0x80 {
            out.push(0x80 | rest as u8);
            rest >>= 7;
        }
        out.push(rest as u8);
    }
}

pub(in crate::protocol) fn write_string(out: &mut Vec<u8>, text: &[u8]) {
    let coded = huffman(text);
    let (kind, bytes) = if coded.len() < text.len() {
        (0x80, &coded[..])
    } else {
        (0, text)
    };
    write_integer(out, kind, 7, bytes.len());
    out.extend_from_slice(bytes);
}

pub(in crate::protocol) fn huffman(text: &[u8]) -> Vec<u8> {
    let mut coded = Vec::new();
    httlib_huffman::encode(text, &mut coded).expect("every byte has a Huffman code");
    coded
}
