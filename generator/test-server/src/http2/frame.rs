//! HTTP/2's framing (RFC 9113, sections 4 and 6).

pub const PREFACE: &[u8] = b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n";
/// The size that every peer accepts. We neither ask for nor send more.
pub const MAX_PAYLOAD_BYTES: usize = 16_384;
const HEADER_BYTES: usize = 9;

pub const DATA: u8 = 0;
pub const HEADERS: u8 = 1;
pub const PRIORITY: u8 = 2;
pub const RST_STREAM: u8 = 3;
pub const SETTINGS: u8 = 4;
pub const PUSH_PROMISE: u8 = 5;
pub const PING: u8 = 6;
pub const GOAWAY: u8 = 7;
pub const WINDOW_UPDATE: u8 = 8;
pub const CONTINUATION: u8 = 9;

pub const ACK: u8 = 0x1;
pub const END_STREAM: u8 = 0x1;
pub const END_HEADERS: u8 = 0x4;
pub const PADDED: u8 = 0x8;
pub const HAS_PRIORITY: u8 = 0x20;

pub const SETTINGS_ENABLE_PUSH: u16 = 2;
pub const SETTINGS_MAX_CONCURRENT_STREAMS: u16 = 3;
pub const SETTINGS_INITIAL_WINDOW_SIZE: u16 = 4;
pub const SETTINGS_MAX_FRAME_SIZE: u16 = 5;
pub const SETTINGS_MAX_HEADER_LIST_SIZE: u16 = 6;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Code {
    Protocol = 1,
    FlowControl = 3,
    StreamClosed = 5,
    FrameSize = 6,
    RefusedStream = 7,
    Compression = 9,
    EnhanceYourCalm = 11,
}

/// Ends the connection. The text goes out in the GOAWAY frame.
pub type Fault = (Code, &'static str);

pub struct Frame<'a> {
    pub kind: u8,
    pub flags: u8,
    pub stream: u32,
    pub payload: &'a [u8],
}

impl<'a> Frame<'a> {
    /// Takes a frame off the front of `input`, if all of it is there, and checks its shape.
    pub fn take(input: &mut &'a [u8]) -> Result<Option<Self>, Fault> {
        let Some((header, rest)) = input.split_first_chunk::<HEADER_BYTES>() else {
            return Ok(None);
        };
        let length = u32::from_be_bytes([0, header[0], header[1], header[2]]) as usize;
        let (kind, flags, stream) = (header[3], header[4], read_u31(&header[5..]));
        let length_fits = match kind {
            PRIORITY => length == 5,
            RST_STREAM | WINDOW_UPDATE => length == 4,
            SETTINGS => length.is_multiple_of(6) && (length == 0 || flags & ACK == 0),
            PING => length == 8,
            GOAWAY => length >= 8,
            _ => true,
        };
        if !length_fits || length > MAX_PAYLOAD_BYTES {
            return Err((Code::FrameSize, "a frame has the wrong length"));
        }
        let stream_fits = match kind {
            SETTINGS | PING | GOAWAY => stream == 0,
            DATA | HEADERS | PRIORITY | RST_STREAM | CONTINUATION => stream != 0,
            _ => true,
        };
        if !stream_fits {
            return Err((Code::Protocol, "a frame is on the wrong stream"));
        }
        Ok(rest.split_at_checked(length).map(|(payload, rest)| {
            *input = rest;
            Self {
                kind,
                flags,
                stream,
                payload,
            }
        }))
    }

    pub fn has(&self, flag: u8) -> bool {
        self.flags & flag != 0
    }

    /// The payload of DATA or HEADERS, less padding and priority.
    pub fn content(&self) -> Result<&'a [u8], Fault> {
        let padded = self.has(PADDED);
        let padding = self
            .payload
            .first()
            .filter(|_| padded)
            .map_or(0, |&length| length.into());
        let priority_bytes = if self.kind == HEADERS && self.has(HAS_PRIORITY) {
            5
        } else {
            0
        };
        let start = usize::from(padded) + priority_bytes;
        (self.payload.len().checked_sub(padding))
            .and_then(|end| self.payload.get(start..end))
            .ok_or((Code::Protocol, "a frame is shorter than its padding"))
    }
}

pub fn read_u31(bytes: &[u8]) -> u32 {
    u32::from_be_bytes([bytes[0] & 0x7f, bytes[1], bytes[2], bytes[3]])
}

pub fn write_header(output: &mut Vec<u8>, kind: u8, flags: u8, stream: u32, length: usize) {
    let [_, a, b, c] = (length as u32).to_be_bytes();
    let [d, e, f, g] = stream.to_be_bytes();
    output.extend_from_slice(&[a, b, c, kind, flags, d, e, f, g]);
}

pub fn write(output: &mut Vec<u8>, kind: u8, flags: u8, stream: u32, payload: &[u8]) {
    write_header(output, kind, flags, stream, payload.len());
    output.extend_from_slice(payload);
}

/// Writes HEADERS, and as many CONTINUATION frames as the block needs.
pub fn write_block(output: &mut Vec<u8>, stream: u32, block: &[u8], ends_stream: bool) {
    let (mut kind, mut flags) = (HEADERS, if ends_stream { END_STREAM } else { 0 });
    let mut rest = block;
    while rest.len() > MAX_PAYLOAD_BYTES {
        write(output, kind, flags, stream, &rest[..MAX_PAYLOAD_BYTES]);
        (kind, flags, rest) = (CONTINUATION, 0, &rest[MAX_PAYLOAD_BYTES..]);
    }
    write(output, kind, flags | END_HEADERS, stream, rest);
}
