//! HTTP/3 frames (RFC 9114, section 7), read from a stream that may be split anywhere.

use crate::protocols::{HEADER_LIMIT, HEADERS_TOO_LONG, ProtocolError};

pub const DATA: u64 = 0x00;
pub const HEADERS: u64 = 0x01;
pub const SETTINGS: u64 = 0x04;
pub const PUSH_PROMISE: u64 = 0x05;
pub const GOAWAY: u64 = 0x07;

pub const BAD_FRAME: ProtocolError = "the server sent a malformed or misplaced HTTP/3 frame";

/// Writes a frame's type and length, each in the shortest form of a QUIC integer.
pub fn write_header(out: &mut Vec<u8>, kind: u64, length: usize) {
    for value in [kind, length as u64] {
        let class = [1 << 6, 1 << 14, 1 << 30].partition_point(|&limit| value >= limit);
        let size = 1 << class;
        let marked = value | (class as u64) << (8 * size - 2);
        out.extend(&marked.to_be_bytes()[8 - size..]);
    }
}

/// A QUIC integer (RFC 9000, section 16) that is being read.
#[derive(Default)]
pub struct Integer {
    value: u64,
    bytes_left: u8,
}

impl Integer {
    /// None if `bytes` ran out first. After a value, it is ready for another.
    pub fn read(&mut self, bytes: &mut &[u8]) -> Option<u64> {
        loop {
            let byte = *bytes.split_off_first()?;
            (self.value, self.bytes_left) = match self.bytes_left {
                0 => (u64::from(byte & 0x3f), (1 << (byte >> 6)) - 1),
                left => (self.value << 8 | u64::from(byte), left - 1),
            };
            if self.bytes_left == 0 {
                return Some(self.value);
            }
        }
    }
}

#[derive(Clone, Copy, Default, PartialEq)]
enum Expecting {
    #[default]
    Kind,
    Length(u64),
    Payload {
        kind: u64,
        left: u64,
    },
}

#[derive(Default)]
pub struct Reader {
    expecting: Expecting,
    integer: Integer,
    /// The start of a payload that is needed whole.
    partial: Vec<u8>,
}

impl Reader {
    /// Gives `take` each frame's type and payload: HEADERS and GOAWAY whole, others in pieces.
    pub fn feed(
        &mut self,
        mut bytes: &[u8],
        mut take: impl FnMut(u64, &[u8]) -> Result<(), ProtocolError>,
    ) -> Result<(), ProtocolError> {
        loop {
            let next = match self.expecting {
                Expecting::Kind => self.integer.read(&mut bytes).map(Expecting::Length),
                Expecting::Length(kind) => match (kind, self.integer.read(&mut bytes)) {
                    (HEADERS, Some(left)) if left > HEADER_LIMIT as u64 => {
                        return Err(HEADERS_TOO_LONG);
                    }
                    (GOAWAY, Some(9..)) => return Err(BAD_FRAME),
                    (_, left) => left.map(|left| Expecting::Payload { kind, left }),
                },
                Expecting::Payload { left: 1.., .. } if bytes.is_empty() => None,
                Expecting::Payload { kind, left } => {
                    let piece;
                    (piece, bytes) = bytes.split_at(left.min(bytes.len() as u64) as usize);
                    let left = left - piece.len() as u64;
                    if !matches!(kind, HEADERS | GOAWAY) || (left == 0 && self.partial.is_empty()) {
                        take(kind, piece)?;
                    } else {
                        self.partial.extend_from_slice(piece);
                        if left == 0 {
                            take(kind, &std::mem::take(&mut self.partial))?;
                        }
                    }
                    Some(match left {
                        0 => Expecting::Kind,
                        _ => Expecting::Payload { kind, left },
                    })
                }
            };
            match next {
                Some(next) => self.expecting = next,
                None => return Ok(()),
            }
        }
    }

    pub fn is_between_frames(&self) -> bool {
        self.expecting == Expecting::Kind && self.integer.bytes_left == 0
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lengths_of_every_size_are_read_back() {
        for length in [0, 63, 64, 16_383, 16_384, (1 << 30) - 1, 1 << 30] {
            let mut written = Vec::new();
            write_header(&mut written, DATA, length);
            let mut bytes = &written[1..];
            assert_eq!(Integer::default().read(&mut bytes), Some(length as u64));
            assert!(bytes.is_empty());
        }
    }

    #[test]
    fn frames_read_the_same_however_they_are_split() {
        let reserved = 0x1f * 1000 + 0x21;
        let mut stream = Vec::new();
        for (kind, length) in [
            (reserved, 3),
            (HEADERS, 70),
            (DATA, 0),
            (DATA, 90),
            (HEADERS, 2),
        ] {
            write_header(&mut stream, kind, length);
            stream.extend(vec![7; length]);
        }
        for size in 1..=stream.len() {
            let (mut reader, mut blocks, mut body) = (Reader::default(), Vec::new(), 0);
            for piece in stream.chunks(size) {
                let fed = reader.feed(piece, |kind, payload| {
                    match kind {
                        HEADERS => blocks.push(payload.len()),
                        DATA => body += payload.len(),
                        _ => assert_eq!(kind, reserved),
                    }
                    Ok(())
                });
                assert_eq!(fed, Ok(()));
            }
            assert_eq!((blocks, body), (vec![70, 2], 90), "in pieces of {size}");
            assert!(reader.is_between_frames());
        }
    }

    #[test]
    fn long_headers_are_refused_before_they_come() {
        let mut stream = Vec::new();
        write_header(&mut stream, HEADERS, HEADER_LIMIT + 1);
        let fed = Reader::default().feed(&stream, |_, _| Ok(()));
        assert_eq!(fed, Err(HEADERS_TOO_LONG));
    }
}
