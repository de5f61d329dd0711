//! One HTTP/2 connection's state. It turns bytes into bytes, and knows no socket and no clock.

mod frame;
mod headers;
mod sender;
#[cfg(test)]
mod tests;

use std::time::Instant;

use crate::responder::{MAX_HEAD_BYTES, MAX_REQUESTS_IN_FLIGHT, OUTPUT_BUFFER_BYTES, Responder};
pub use frame::PREFACE;
use frame::*;
use headers::HeaderReader;
use sender::{DEFAULT_WINDOW, Phase, Sender};

/// For each stream and for the connection. Bodies are thrown away, so it costs no memory.
const RECEIVE_WINDOW: usize = 16 << 20;
/// More than responses alone fill, so that uploads go on while a download is blocked.
const OUTPUT_LIMIT_FOR_READING: usize = 2 * OUTPUT_BUFFER_BYTES;

/// A header block that CONTINUATION frames have yet to finish.
struct PartialBlock {
    stream: u32,
    ends_stream: bool,
    bytes: Vec<u8>,
}

/// What handling a frame needs from outside the connection.
struct Surroundings<'a> {
    output: &'a mut Vec<u8>,
    responder: &'a mut Responder,
    now: Instant,
}

pub struct Http2 {
    reader: HeaderReader,
    sender: Sender,
    partial: Option<PartialBlock>,
    last_stream: u32,
    uncredited_bytes: usize,
    client_is_leaving: bool,
    failed: bool,
}

impl Http2 {
    /// For a client whose preface has been read.
    pub fn new(output: &mut Vec<u8>) -> Self {
        let settings = [
            (SETTINGS_MAX_CONCURRENT_STREAMS, MAX_REQUESTS_IN_FLIGHT),
            (SETTINGS_INITIAL_WINDOW_SIZE, RECEIVE_WINDOW),
            (SETTINGS_MAX_HEADER_LIST_SIZE, MAX_HEAD_BYTES),
        ];
        write_header(output, SETTINGS, 0, 0, 6 * settings.len());
        for (key, value) in settings {
            output.extend(key.to_be_bytes());
            output.extend((value as u32).to_be_bytes());
        }
        write_window_update(output, 0, RECEIVE_WINDOW - DEFAULT_WINDOW as usize);
        Self {
            reader: HeaderReader::default(),
            sender: Sender::new(),
            partial: None,
            last_stream: 0,
            uncredited_bytes: 0,
            client_is_leaving: false,
            failed: false,
        }
    }

    /// Takes whole frames off the front of `input`.
    pub fn receive(
        &mut self,
        input: &mut &[u8],
        output: &mut Vec<u8>,
        responder: &mut Responder,
        now: Instant,
    ) {
        if !self.failed
            && let Err((code, reason)) = self.take_frames(
                input,
                &mut Surroundings {
                    output,
                    responder,
                    now,
                },
            )
        {
            let numbers = [self.last_stream, code as u32].map(u32::to_be_bytes);
            write(
                output,
                GOAWAY,
                0,
                0,
                &[numbers.as_flattened(), reason.as_bytes()].concat(),
            );
            self.failed = true;
            self.sender = Sender::new();
        }
    }

    pub fn produce(&mut self, output: &mut Vec<u8>, now: Instant) {
        self.sender.produce(output, now);
    }

    pub fn next_due(&self) -> Option<Instant> {
        self.sender.next_due()
    }

    pub fn is_finished(&self) -> bool {
        self.failed || (self.client_is_leaving && self.sender.streams.is_empty())
    }

    fn take_frames(&mut self, input: &mut &[u8], around: &mut Surroundings) -> Result<(), Fault> {
        while around.output.len() < OUTPUT_LIMIT_FOR_READING
            && let Some(frame) = Frame::take(input)?
        {
            match self.partial.take() {
                Some(partial) => self.on_continuation(partial, &frame, around)?,
                None => self.on_frame(&frame, around)?,
            }
        }
        Ok(())
    }

    fn on_frame(&mut self, frame: &Frame, around: &mut Surroundings) -> Result<(), Fault> {
        let id = frame.stream;
        match frame.kind {
            HEADERS if frame.has(END_HEADERS) => {
                self.on_block(id, frame.content()?, frame.has(END_STREAM), around)?;
            }
            HEADERS => {
                let (ends_stream, bytes) = (frame.has(END_STREAM), frame.content()?.to_vec());
                self.partial = Some(PartialBlock {
                    stream: id,
                    ends_stream,
                    bytes,
                });
            }
            DATA | RST_STREAM | WINDOW_UPDATE if id > self.last_stream => {
                return Err((
                    Code::Protocol,
                    "a frame is on a stream that was never opened",
                ));
            }
            DATA => self.on_data(frame, around)?,
            RST_STREAM => _ = self.sender.remove(id),
            WINDOW_UPDATE => match read_u31(frame.payload) {
                0 => return Err((Code::Protocol, "a window update is zero")),
                increment => self.sender.widen(id, increment.into())?,
            },
            SETTINGS if !frame.has(ACK) => {
                self.on_settings(frame.payload)?;
                write(around.output, SETTINGS, ACK, 0, &[]);
            }
            PING if !frame.has(ACK) => write(around.output, PING, ACK, 0, frame.payload),
            GOAWAY => self.client_is_leaving = true,
            PUSH_PROMISE | CONTINUATION => return Err((Code::Protocol, "a frame is out of place")),
            _ => {}
        }
        Ok(())
    }

    fn on_continuation(
        &mut self,
        mut partial: PartialBlock,
        frame: &Frame,
        around: &mut Surroundings,
    ) -> Result<(), Fault> {
        if (frame.kind, frame.stream) != (CONTINUATION, partial.stream) {
            return Err((Code::Protocol, "a header block is interrupted"));
        }
        partial.bytes.extend_from_slice(frame.payload);
        if partial.bytes.len() > MAX_HEAD_BYTES {
            return Err(headers::TOO_LARGE);
        }
        if frame.has(END_HEADERS) {
            return self.on_block(partial.stream, &partial.bytes, partial.ends_stream, around);
        }
        self.partial = Some(partial);
        Ok(())
    }

    fn on_block(
        &mut self,
        id: u32,
        block: &[u8],
        ends_stream: bool,
        around: &mut Surroundings,
    ) -> Result<(), Fault> {
        // Even a block that is then ignored may change the table.
        let request = self.reader.read(block, around.responder)?;
        if id.is_multiple_of(2) || (id <= self.last_stream && (request.has_method || !ends_stream))
        {
            return Err((
                Code::Protocol,
                "a request's stream number is even, or not new",
            ));
        }
        if id <= self.last_stream {
            self.on_body(id, 0, true, around);
            return Ok(());
        }
        self.last_stream = id;
        let stream = self
            .sender
            .new_stream(request.reply, request.is_head_request);
        if !request.has_method {
            self.reset(id, Code::Protocol, around.output);
        } else if self.sender.streams.len() >= MAX_REQUESTS_IN_FLIGHT {
            self.reset(id, Code::RefusedStream, around.output);
        } else if ends_stream {
            around.responder.counts.http2_requests.add(1);
            self.sender.respond(id, stream, around.output, around.now);
        } else {
            self.sender.streams.insert(id, stream);
        }
        Ok(())
    }

    fn on_data(&mut self, frame: &Frame, around: &mut Surroundings) -> Result<(), Fault> {
        around
            .responder
            .counts
            .request_body_bytes
            .add(frame.content()?.len());
        credit(
            &mut self.uncredited_bytes,
            frame.payload.len(),
            0,
            around.output,
        );
        self.on_body(
            frame.stream,
            frame.payload.len(),
            frame.has(END_STREAM),
            around,
        );
        Ok(())
    }

    fn on_body(&mut self, id: u32, length: usize, ends_stream: bool, around: &mut Surroundings) {
        match self
            .sender
            .streams
            .get_mut(&id)
            .map(|stream| &mut stream.phase)
        {
            Some(Phase::Receiving(_)) if ends_stream => {
                let stream = self.sender.remove(id).expect("it was just found");
                around.responder.counts.http2_requests.add(1);
                self.sender.respond(id, stream, around.output, around.now);
            }
            Some(Phase::Receiving(uncredited)) => credit(uncredited, length, id, around.output),
            Some(_) => self.reset(id, Code::StreamClosed, around.output),
            // The frame may have crossed our reset of its stream.
            None => {}
        }
    }

    fn on_settings(&mut self, payload: &[u8]) -> Result<(), Fault> {
        for &[a, b, ref value @ ..] in payload.as_chunks::<6>().0 {
            match (u16::from_be_bytes([a, b]), u32::from_be_bytes(*value)) {
                (SETTINGS_INITIAL_WINDOW_SIZE, size) => {
                    self.sender.set_initial_stream_window(size.into())?
                }
                (SETTINGS_ENABLE_PUSH, 2..)
                | (SETTINGS_MAX_FRAME_SIZE, ..0x4000 | 0x100_0000..) => {
                    return Err((Code::Protocol, "a setting is out of range"));
                }
                _ => {}
            }
        }
        Ok(())
    }

    fn reset(&mut self, id: u32, code: Code, output: &mut Vec<u8>) {
        self.sender.remove(id);
        write(output, RST_STREAM, 0, id, &(code as u32).to_be_bytes());
    }
}

/// Gives the client its window back once it has used half.
fn credit(uncredited: &mut usize, length: usize, stream: u32, output: &mut Vec<u8>) {
    *uncredited += length;
    if *uncredited >= RECEIVE_WINDOW / 2 {
        write_window_update(output, stream, std::mem::take(uncredited));
    }
}

fn write_window_update(output: &mut Vec<u8>, stream: u32, increment: usize) {
    write(
        output,
        WINDOW_UPDATE,
        0,
        stream,
        &(increment as u32).to_be_bytes(),
    );
}
