//! HTTP/1.1, one request at a time.

mod parser;

pub use parser::Parser;

use super::{Ending, Flight, Message, Outcome, Violation};
use crate::clock::Nanos;

pub struct Request {
    bytes: Vec<u8>,
    is_head: bool,
    asks_to_close: bool,
    latency_header: Option<String>,
}

impl Request {
    pub fn encode(message: &Message) -> Self {
        let Message {
            method,
            path,
            authority,
            ..
        } = message;
        let mut head = format!("{method} {path} HTTP/1.1\r\nHost: {authority}\r\n");
        for (name, value) in message.headers {
            head += &format!("{name}: {value}\r\n");
        }
        let asks_to_close = message.headers.iter().any(|(name, value)| {
            name.eq_ignore_ascii_case("connection") && parser::has_token(value.as_bytes(), b"close")
        });
        Self {
            bytes: [head.as_bytes(), b"\r\n", message.body].concat(),
            is_head: *method == "HEAD",
            asks_to_close,
            latency_header: message.latency_header.map(String::from),
        }
    }
}

pub struct Session<'a> {
    request: &'a Request,
    parser: Parser<'a>,
    flight: Option<Flight>,
    unwritten: &'a [u8],
    requests_left: u64,
}

impl<'a> Session<'a> {
    pub fn new(request: &'a Request, most_requests: u64) -> Self {
        Self {
            request,
            parser: Parser::new(request.is_head, request.latency_header.as_deref()),
            flight: None,
            unwritten: &[],
            requests_left: if request.asks_to_close {
                1
            } else {
                most_requests
            },
        }
    }

    fn finish(&mut self, ending: Ending, at: Nanos, out: &mut Vec<Outcome>) {
        out.extend(
            self.flight
                .take()
                .map(|flight| Outcome { flight, ending, at }),
        );
        self.unwritten = &[];
    }
}

impl super::Session for Session<'_> {
    fn established(&self) -> bool {
        true
    }

    fn retired(&self) -> bool {
        // While the last request is in flight it still takes up one of the pool's connections.
        self.requests_left == 0 && self.flight.is_none()
    }

    fn has_room(&self) -> bool {
        self.requests_left > 0 && self.flight.is_none()
    }

    fn in_flight(&self) -> usize {
        usize::from(self.flight.is_some())
    }

    fn send(&mut self, flight: Flight) {
        self.flight = Some(flight);
        self.unwritten = &self.request.bytes;
        self.requests_left -= 1;
    }

    fn output(&mut self) -> &[u8] {
        self.unwritten
    }

    fn wrote(&mut self, length: usize) {
        self.unwritten = &self.unwritten[length..];
    }

    fn receive(
        &mut self,
        mut bytes: &[u8],
        at: Nanos,
        out: &mut Vec<Outcome>,
    ) -> Result<(), Violation> {
        if self.flight.is_some()
            && let Some(reply) = self.parser.feed(&mut bytes, at)?
        {
            // After a reply that came before the whole request, the next could not be framed.
            if !self.parser.keeps_alive() || !self.unwritten.is_empty() {
                self.requests_left = 0;
            }
            self.finish(Ending::Replied(reply), at, out);
        }
        if bytes.iter().all(|byte| b"\r\n".contains(byte)) {
            Ok(())
        } else {
            Err("the server sent bytes that no request asked for")
        }
    }

    fn end_of_input(&mut self, at: Nanos, out: &mut Vec<Outcome>) {
        if let Some(reply) = self.parser.end_of_input() {
            self.finish(Ending::Replied(reply), at, out);
        }
    }

    fn abandon(
        &mut self,
        cutoff: Nanos,
        ending: Ending,
        at: Nanos,
        out: &mut Vec<Outcome>,
    ) -> Option<Nanos> {
        if self.flight?.sent <= cutoff {
            self.requests_left = 0;
            self.finish(ending, at, out);
        }
        self.flight.map(|flight| flight.sent)
    }
}
