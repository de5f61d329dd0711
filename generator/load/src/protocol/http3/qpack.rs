//! QPACK (RFC 9204) with the static table alone, which is all that our settings allow a server.
//!
//! Like its HPACK counterpart, the decoder picks out a few numbers and skips the rest.

use httlib_huffman::DecoderSpeed;

use crate::protocol::http2::hpack::{Fields, huffman, read_integer, write_integer, write_string};
use crate::protocol::{Violation, decimal, origin_latency};

const BAD_BLOCK: Violation = "a reply's headers are not valid QPACK";
const LAST_STATIC: usize = 98;

pub fn encode<'a>(fields: impl Iterator<Item = (&'a str, &'a str)>) -> Vec<u8> {
    // The block depends on no dynamic entry.
    let mut block = vec![0, 0];
    for (name, value) in fields {
        let name = name.to_ascii_lowercase();
        if let Some(index) = static_field(&name, value) {
            write_integer(&mut block, 0xc0, 6, index);
            continue;
        }
        match static_name(&name) {
            Some(index) => write_integer(&mut block, 0x50, 4, index),
            None => {
                let coded = huffman(name.as_bytes());
                write_integer(&mut block, 0x28, 3, coded.len());
                block.extend(coded);
            }
        }
        write_string(&mut block, value.as_bytes());
    }
    block
}

/// From RFC 9204, appendix A, as are the other indexes here.
fn static_field(name: &str, value: &str) -> Option<usize> {
    match (name, value) {
        (":path", "/") => Some(1),
        (":method", "GET") => Some(17),
        (":method", "POST") => Some(20),
        (":scheme", "https") => Some(23),
        _ => None,
    }
}

fn static_name(name: &str) -> Option<usize> {
    match name {
        ":authority" => Some(0),
        ":path" => Some(1),
        "content-length" => Some(4),
        ":method" => Some(17),
        _ => None,
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Name {
    Status,
    ContentLength,
    Latency,
    Other,
}

fn static_entry(index: usize) -> Option<(Name, Option<u64>)> {
    let status = |statuses: &[u64], first: usize| (Name::Status, Some(statuses[index - first]));
    Some(match index {
        4 => (Name::ContentLength, Some(0)),
        24..=28 => status(&[103, 200, 304, 404, 503], 24),
        63..=71 => status(&[100, 204, 206, 302, 400, 403, 421, 425, 500], 63),
        _ if index <= LAST_STATIC => (Name::Other, None),
        _ => return None,
    })
}

pub struct Decoder {
    /// Each name that matters, as plain text and Huffman coded.
    names: Vec<(Name, [Vec<u8>; 2])>,
    scratch: Vec<u8>,
}

impl Decoder {
    pub fn new(latency_header: Option<&str>) -> Self {
        let names = [
            (Name::Status, Some(":status")),
            (Name::ContentLength, Some("content-length")),
            (Name::Latency, latency_header),
        ];
        let spellings = |(name, text): (Name, Option<&str>)| {
            Some((name, [text?.into(), huffman(text?.as_bytes())]))
        };
        Self {
            names: names.into_iter().filter_map(spellings).collect(),
            scratch: Vec::new(),
        }
    }

    pub fn decode(&mut self, mut block: &[u8]) -> Result<Fields, Violation> {
        let (Some(0), Some(_base)) = (read_integer(&mut block, 8), read_integer(&mut block, 7))
        else {
            return Err(BAD_BLOCK);
        };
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

    fn read_field(&mut self, block: &mut &[u8]) -> Option<(Name, Option<u64>)> {
        let name = match block.first()? >> 4 {
            0b1100.. => return static_entry(read_integer(block, 6)?),
            0b0101 | 0b0111 => static_entry(read_integer(block, 4)?)?.0,
            0b0010 | 0b0011 => {
                let (coded, text) = read_text(block, 3)?;
                let mut names = self.names.iter();
                let known = names.find(|(_, spellings)| spellings[usize::from(coded)] == text);
                known.map_or(Name::Other, |(name, _)| *name)
            }
            // The other forms refer to the dynamic table.
            _ => return None,
        };
        let (coded, mut text) = read_text(block, 7)?;
        if coded && name != Name::Other {
            self.scratch.clear();
            httlib_huffman::decode(text, &mut self.scratch, DecoderSpeed::FourBits).ok()?;
            text = &self.scratch;
        }
        let value = match name {
            Name::Other => None,
            Name::Latency => origin_latency(text),
            _ => decimal(text),
        };
        Some((name, value))
    }
}

/// Whether it is Huffman coded, and its bytes.
fn read_text<'a>(block: &mut &'a [u8], bits: u32) -> Option<(bool, &'a [u8])> {
    let coded = block.first()? >> bits & 1 == 1;
    let length = read_integer(block, bits)?;
    Some((coded, block.split_off(..length)?))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_fields_that_matter_are_found_among_others() {
        let fields = [
            (":status", "418"),
            ("Server", "teapot"),
            ("content-length", "1234567"),
            ("X-Took", "0.5s"),
        ];
        let found = Decoder::new(Some("x-took")).decode(&encode(fields.into_iter()));
        let expected = Fields {
            status: Some(418),
            content_length: Some(1_234_567),
            origin_latency: Some(500_000_000),
        };
        assert_eq!(found, Ok(expected));
    }

    #[test]
    fn a_damaged_block_is_refused_or_read_without_a_panic() {
        let fields = [
            (":status", "418"),
            ("content-length", "12"),
            ("x-took", "0.5s"),
        ];
        let (whole, mut decoder) = (encode(fields.into_iter()), Decoder::new(Some("x-took")));
        let mut refused = 0;
        for place in 0..whole.len() {
            for byte in 0..=u8::MAX {
                let mut block = whole.clone();
                block[place] = byte;
                refused += usize::from(decoder.decode(&block).is_err());
            }
        }
        assert!((1..256 * whole.len()).contains(&refused));
    }

    #[test]
    fn dynamic_entries_and_cut_blocks_are_refused() {
        let blocks: [&[u8]; 6] = [
            &[],
            &[1, 0],
            &[0, 0, 0x80],
            &[0, 0, 0x10],
            &[0, 0, 0xff, 36],
            &[0, 0, 0x54, 3, b'1'],
        ];
        for block in blocks {
            assert_eq!(
                Decoder::new(None).decode(block),
                Err(BAD_BLOCK),
                "{block:?}"
            );
        }
    }
}
