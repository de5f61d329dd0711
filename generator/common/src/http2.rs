//! HTTP/2 framing (RFC 9113, sections 4 and 6), for both the client and the server.

pub const PREFACE: &[u8] = b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n";
pub const HEADER_BYTES: usize = 9;
/// The payload size that every peer must accept. We neither ask for nor send more.
pub const MAX_PAYLOAD_BYTES: usize = 16_384;
/// The size of every flow-control window until a peer changes it.
pub const DEFAULT_WINDOW: i64 = 65_535;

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

pub const SETTINGS_HEADER_TABLE_SIZE: u16 = 1;
pub const SETTINGS_ENABLE_PUSH: u16 = 2;
pub const SETTINGS_MAX_CONCURRENT_STREAMS: u16 = 3;
pub const SETTINGS_INITIAL_WINDOW_SIZE: u16 = 4;
pub const SETTINGS_MAX_FRAME_SIZE: u16 = 5;
pub const SETTINGS_MAX_HEADER_LIST_SIZE: u16 = 6;

/// The HPACK instruction that tells a peer that we do not use its dynamic table.
pub const EMPTY_TABLE_UPDATE: u8 = 0x20;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum ErrorCode {
    Protocol = 1,
    FlowControl = 3,
    StreamClosed = 5,
    FrameSize = 6,
    RefusedStream = 7,
    Cancel = 8,
    Compression = 9,
    EnhanceYourCalm = 11,
}

#[derive(Clone, Copy)]
pub struct Header {
    pub length: usize,
    pub kind: u8,
    pub flags: u8,
    pub stream: u32,
}

impl Header {
    /// Returns None if `bytes` is shorter than a header.
    #[inline]
    pub fn read(bytes: &[u8]) -> Option<Self> {
        let &[a, b, c, kind, flags, ref stream @ ..] = bytes.first_chunk::<HEADER_BYTES>()?;
        Some(Self {
            length: u32::from_be_bytes([0, a, b, c]) as usize,
            kind,
            flags,
            stream: read_u31(stream)?,
        })
    }

    #[inline]
    pub fn has(&self, flag: u8) -> bool {
        self.flags & flag != 0
    }

    /// Strips the padding and priority from a DATA or HEADERS payload. None if it is too short.
    #[inline]
    pub fn content<'a>(&self, mut payload: &'a [u8]) -> Option<&'a [u8]> {
        if self.has(PADDED) {
            let (&padding, rest) = payload.split_first()?;
            payload = &rest[..rest.len().checked_sub(padding.into())?];
        }
        if self.kind == HEADERS && self.has(HAS_PRIORITY) {
            payload.get(5..)
        } else {
            Some(payload)
        }
    }
}

/// Reads a stream id or a window increment, whose top bit is reserved.
#[inline]
pub fn read_u31(bytes: &[u8]) -> Option<u32> {
    Some(u32::from_be_bytes(*bytes.first_chunk()?) & !(1 << 31))
}

/// Reads the id and value of each setting in a SETTINGS payload.
pub fn read_settings(payload: &[u8]) -> impl Iterator<Item = (u16, u32)> {
    let (settings, _) = payload.as_chunks::<6>();
    settings
        .iter()
        .map(|&[a, b, value @ ..]| (u16::from_be_bytes([a, b]), u32::from_be_bytes(value)))
}

/// Reads an HPACK integer (RFC 7541, section 5.1) that starts in the low `bits` of a byte.
#[inline]
pub fn read_integer(block: &mut &[u8], bits: u32) -> Option<usize> {
    let prefix_max = (1 << bits) - 1;
    let mut value = usize::from(*block.split_off_first()?) & prefix_max;
    if value < prefix_max {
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

#[inline]
pub fn write_header(output: &mut Vec<u8>, kind: u8, flags: u8, stream: u32, length: usize) {
    let [_, a, b, c] = (length as u32).to_be_bytes();
    let [d, e, f, g] = stream.to_be_bytes();
    output.extend_from_slice(&[a, b, c, kind, flags, d, e, f, g]);
}

#[inline]
pub fn write(output: &mut Vec<u8>, kind: u8, flags: u8, stream: u32, payload: &[u8]) {
    write_header(output, kind, flags, stream, payload.len());
    output.extend_from_slice(payload);
}

/// Writes a HEADERS frame, and as many CONTINUATION frames as the block needs.
#[inline]
pub fn write_block(output: &mut Vec<u8>, stream: u32, block: &[u8], ends_stream: bool) {
    let mut kind = HEADERS;
    let mut flags = if ends_stream { END_STREAM } else { 0 };
    let mut rest = block;
    while rest.len() > MAX_PAYLOAD_BYTES {
        write(output, kind, flags, stream, &rest[..MAX_PAYLOAD_BYTES]);
        (kind, flags, rest) = (CONTINUATION, 0, &rest[MAX_PAYLOAD_BYTES..]);
    }
    write(output, kind, flags | END_HEADERS, stream, rest);
}

pub fn write_reset(output: &mut Vec<u8>, stream: u32, code: ErrorCode) {
    write(output, RST_STREAM, 0, stream, &(code as u32).to_be_bytes());
}

/// Writes our settings, and raises the connection's receive window to `window`.
pub fn write_settings(output: &mut Vec<u8>, settings: &[(u16, usize)], window: usize) {
    write_header(output, SETTINGS, 0, 0, 6 * settings.len());
    for &(id, value) in settings {
        output.extend(id.to_be_bytes());
        output.extend((value as u32).to_be_bytes());
    }
    write_window_update(output, 0, window - DEFAULT_WINDOW as usize);
}

pub fn write_window_update(output: &mut Vec<u8>, stream: u32, increment: usize) {
    let payload = (increment as u32).to_be_bytes();
    write(output, WINDOW_UPDATE, 0, stream, &payload);
}

/// How much the peer has used of a receive window of `SIZE` bytes.
#[derive(Clone, Copy, Default, PartialEq)]
pub struct ReceiveWindow<const SIZE: usize>(u32);

impl<const SIZE: usize> ReceiveWindow<SIZE> {
    /// Counts a DATA frame, and sends a WINDOW_UPDATE once half of the window is used.
    #[inline]
    pub fn consume(&mut self, length: usize, stream: u32, output: &mut Vec<u8>) {
        self.0 += length as u32;
        if self.0 as usize >= SIZE / 2 {
            write_window_update(output, stream, std::mem::take(&mut self.0) as usize);
        }
    }
}
