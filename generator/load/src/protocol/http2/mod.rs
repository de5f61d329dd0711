//! An HTTP/2 client (RFC 9113) that sends one request again and again.

mod frame;
pub mod hpack;
mod receive;
mod request;

use std::collections::{HashMap, VecDeque};
use std::hash::{BuildHasherDefault, Hasher};

pub use request::Request;

use super::{Ending, Flight, Outcome, Reply, Violation};
use crate::clock::Nanos;
use request::Table;

/// What we let the server send, on each stream and in all: enough never to hold it back.
const RECEIVE_WINDOW: u32 = 1 << 30;
const DEFAULT_WINDOW: u32 = 65_535;
const LAST_STREAM_ID: u32 = (1 << 31) - 1;
/// Request bodies are framed only this far ahead of the socket, so memory stays flat.
const OUTPUT_AHEAD: usize = 64 * 1024;

#[derive(Default)]
struct Stream {
    flight: Flight,
    reply: Reply,
    declared_length: Option<u64>,
    body_sent: usize,
    send_window: i64,
    unacknowledged: u32,
}

pub struct Session<'a> {
    request: &'a Request,
    streams: HashMap<u32, Stream, BuildHasherDefault<IdHasher>>,
    /// Streams with body still to send.
    uploads: VecDeque<u32>,
    next_id: u32,
    requests_left: u64,
    own_stream_limit: usize,
    stream_limit: usize,
    has_settings: bool,
    send_window: i64,
    initial_send_window: i64,
    unacknowledged: u32,
    table: Table,
    decoder: hpack::Decoder,
    output: Vec<u8>,
    /// The start of a frame that was split between reads.
    partial: Vec<u8>,
    /// The HEADERS frame that awaits its CONTINUATION frames, and the block so far.
    continued: Option<(frame::Header, Vec<u8>)>,
}

impl<'a> Session<'a> {
    pub fn new(request: &'a Request, most_requests: u64, most_streams: usize) -> Self {
        let mut output = frame::PREFACE.to_vec();
        let settings = [
            (frame::ENABLE_PUSH, 0),
            (frame::INITIAL_WINDOW_SIZE, RECEIVE_WINDOW),
        ];
        frame::write_settings(&mut output, &settings);
        frame::write_number(
            &mut output,
            frame::WINDOW_UPDATE,
            0,
            RECEIVE_WINDOW - DEFAULT_WINDOW,
        );
        Self {
            request,
            streams: HashMap::default(),
            uploads: VecDeque::new(),
            next_id: 1,
            requests_left: most_requests.min(u64::from(LAST_STREAM_ID / 2)),
            own_stream_limit: most_streams,
            stream_limit: most_streams,
            has_settings: false,
            send_window: DEFAULT_WINDOW.into(),
            initial_send_window: DEFAULT_WINDOW.into(),
            unacknowledged: 0,
            table: Table::Empty,
            decoder: hpack::Decoder::new(request.latency_header.as_deref()),
            output,
            partial: Vec::new(),
            continued: None,
        }
    }

    /// Frames as much request body as the windows allow, oldest stream first.
    fn upload(&mut self) {
        let body = &self.request.body;
        let mut index = 0;
        while self.send_window > 0 && self.output.len() < OUTPUT_AHEAD {
            let Some(&id) = self.uploads.get(index) else {
                return;
            };
            let Some(stream) = self.streams.get_mut(&id) else {
                return;
            };
            let window = self.send_window.min(stream.send_window).max(0) as usize;
            let length = (body.len() - stream.body_sent)
                .min(window)
                .min(frame::LARGEST);
            if length == 0 {
                index += 1;
                continue;
            }
            let piece = &body[stream.body_sent..][..length];
            stream.body_sent += length;
            stream.send_window -= length as i64;
            self.send_window -= length as i64;
            let last = stream.body_sent == body.len();
            let flags = if last { frame::END_STREAM } else { 0 };
            frame::write(&mut self.output, frame::DATA, flags, id, piece);
            if last {
                self.uploads.remove(index);
            }
        }
    }

    /// Ends a stream. Returns whether its request body was still being sent.
    fn finish(&mut self, id: u32, ending: Ending, at: Nanos, out: &mut Vec<Outcome>) -> bool {
        let Some(stream) = self.streams.remove(&id) else {
            return false;
        };
        out.push(Outcome {
            flight: stream.flight,
            ending,
            at,
        });
        let uploading = stream.body_sent < self.request.body.len();
        if uploading {
            self.uploads.retain(|&other| other != id);
        }
        uploading
    }

    fn cancel(&mut self, id: u32) {
        frame::write_number(&mut self.output, frame::RST_STREAM, id, frame::CANCEL);
    }

    /// The open streams that pass `test`, oldest first.
    fn select(&self, test: impl Fn(u32, &Stream) -> bool) -> Vec<u32> {
        let chosen = self
            .streams
            .iter()
            .filter(|(id, stream)| test(**id, stream));
        let mut ids: Vec<u32> = chosen.map(|(id, _)| *id).collect();
        ids.sort_unstable();
        ids
    }
}

impl super::Session for Session<'_> {
    /// Waiting for the server's settings means that its limits are never overstepped.
    fn established(&self) -> bool {
        self.has_settings
    }

    fn retired(&self) -> bool {
        self.requests_left == 0
    }

    fn has_room(&self) -> bool {
        self.requests_left > 0 && self.streams.len() < self.stream_limit
    }

    fn in_flight(&self) -> usize {
        self.streams.len()
    }

    fn send(&mut self, flight: Flight) {
        let id = self.next_id;
        self.next_id += 2;
        self.requests_left -= 1;
        self.request
            .write_headers(&mut self.table, id, &mut self.output);
        let send_window = self.initial_send_window;
        self.streams.insert(
            id,
            Stream {
                flight,
                send_window,
                ..Stream::default()
            },
        );
        if !self.request.body.is_empty() {
            self.uploads.push_back(id);
        }
    }

    fn output(&mut self) -> &[u8] {
        self.upload();
        &self.output
    }

    fn wrote(&mut self, length: usize) {
        self.output.drain(..length);
    }

    fn receive(
        &mut self,
        bytes: &[u8],
        at: Nanos,
        out: &mut Vec<Outcome>,
    ) -> Result<(), Violation> {
        self.read_frames(bytes, at, out)
    }

    fn end_of_input(&mut self, _: Nanos, _: &mut Vec<Outcome>) {}

    fn abandon(
        &mut self,
        cutoff: Nanos,
        ending: Ending,
        at: Nanos,
        out: &mut Vec<Outcome>,
    ) -> Option<Nanos> {
        for id in self.select(|_, stream| stream.flight.sent <= cutoff) {
            self.finish(id, ending, at, out);
            self.cancel(id);
        }
        // A server that has stopped reading would otherwise let cancelled requests pile up.
        if self.output.len() > 4 * OUTPUT_AHEAD {
            self.requests_left = 0;
        }
        self.streams.values().map(|stream| stream.flight.sent).min()
    }
}

/// We choose the stream ids, so they need no defence against collisions.
#[derive(Default)]
struct IdHasher(u64);

impl Hasher for IdHasher {
    fn write(&mut self, bytes: &[u8]) {
        bytes
            .iter()
            .for_each(|&byte| self.write_u32(self.0 as u32 ^ u32::from(byte) << 1));
    }

    fn write_u32(&mut self, id: u32) {
        self.0 = u64::from(id >> 1).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    }

    fn finish(&self) -> u64 {
        self.0
    }
}
