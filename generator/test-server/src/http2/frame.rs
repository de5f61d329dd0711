//! Reads frames from a client, and checks them as strictly as RFC 9113 asks a server to.

use tailwatch_common::http2::*;

/// An error that ends the connection. The text goes out in the GOAWAY frame.
pub type ConnectionError = (ErrorCode, &'static str);

pub struct Frame<'a> {
    pub header: Header,
    pub payload: &'a [u8],
}

impl<'a> Frame<'a> {
    /// Takes a frame off the front of `input`, if all of it is there, and checks its shape.
    pub fn take(input: &mut &'a [u8]) -> Result<Option<Self>, ConnectionError> {
        let Some(header) = Header::read(input) else {
            return Ok(None);
        };
        let Header {
            length,
            kind,
            flags,
            stream,
        } = header;
        let length_fits = match kind {
            PRIORITY => length == 5,
            RST_STREAM | WINDOW_UPDATE => length == 4,
            SETTINGS => length.is_multiple_of(6) && (length == 0 || flags & ACK == 0),
            PING => length == 8,
            GOAWAY => length >= 8,
            _ => true,
        };
        if !length_fits || length > MAX_PAYLOAD_BYTES {
            return Err((ErrorCode::FrameSize, "a frame has the wrong length"));
        }
        let stream_fits = match kind {
            SETTINGS | PING | GOAWAY => stream == 0,
            DATA | HEADERS | PRIORITY | RST_STREAM | CONTINUATION => stream != 0,
            _ => true,
        };
        if !stream_fits {
            return Err((ErrorCode::Protocol, "a frame is on the wrong stream"));
        }
        let Some(whole) = input.split_off(..HEADER_BYTES + length) else {
            return Ok(None);
        };
        let payload = &whole[HEADER_BYTES..];
        Ok(Some(Self { header, payload }))
    }

    /// The payload of DATA or HEADERS, less padding and priority.
    pub fn content(&self) -> Result<&'a [u8], ConnectionError> {
        self.header
            .content(self.payload)
            .ok_or((ErrorCode::Protocol, "a frame is shorter than its padding"))
    }
}
