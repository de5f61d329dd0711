//! The status of a gRPC call, which is carried beside an HTTP status of 200.

use std::fmt;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;

use super::{HEADER_LIMIT, decimal};

pub const STATUS_FIELD: &str = "grpc-status";

const NAMES: [&str; 17] = [
    "OK",
    "CANCELLED",
    "UNKNOWN",
    "INVALID_ARGUMENT",
    "DEADLINE_EXCEEDED",
    "NOT_FOUND",
    "ALREADY_EXISTS",
    "PERMISSION_DENIED",
    "RESOURCE_EXHAUSTED",
    "FAILED_PRECONDITION",
    "ABORTED",
    "OUT_OF_RANGE",
    "UNIMPLEMENTED",
    "INTERNAL",
    "UNAVAILABLE",
    "DATA_LOSS",
    "UNAUTHENTICATED",
];

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Status(u8);

impl Status {
    pub const OK: Self = Self(0);
    const UNKNOWN: Self = Self(2);
    /// A gRPC call ended without a status, which every gRPC client takes as a failure.
    pub const MISSING: Self = Self(NAMES.len() as u8);

    /// Like gRPC's own clients, this takes a value that it does not know as UNKNOWN.
    pub fn received(number: Option<u64>) -> Self {
        number.and_then(Self::numbered).unwrap_or(Self::UNKNOWN)
    }

    fn numbered(number: u64) -> Option<Self> {
        (number < NAMES.len() as u64).then_some(Self(number as u8))
    }

    /// Every status but OK, in order of `number`.
    pub fn failures() -> impl Iterator<Item = Self> {
        (1..=Self::MISSING.0).map(Self)
    }

    pub fn number(self) -> usize {
        self.0.into()
    }
}

impl std::str::FromStr for Status {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let named = NAMES
            .iter()
            .position(|name| name.eq_ignore_ascii_case(text));
        let number = decimal(text.as_bytes()).or(named.map(|number| number as u64));
        number
            .and_then(Self::numbered)
            .ok_or("a gRPC status is a number from 0 to 16, or a name such as NOT_FOUND")
    }
}

impl fmt::Display for Status {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match NAMES.get(self.number()) {
            Some(name) => write!(out, "grpc-status {} {name}", self.0),
            None => out.write_str("no grpc-status"),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Dialect {
    Native,
    /// gRPC-Web, whose trailers are the last frame of the body.
    Web,
}

impl Dialect {
    pub fn of(content_type: &str) -> Option<Self> {
        let essence = content_type.split(['+', ';']).next()?.trim();
        let is = |name: &str| essence.eq_ignore_ascii_case(name);
        if is("application/grpc") {
            Some(Self::Native)
        } else {
            (is("application/grpc-web") || is("application/grpc-web-text")).then_some(Self::Web)
        }
    }
}

const PREFIX_SIZE: usize = 5;
const TRAILERS_FRAME: u8 = 0x80;

/// Passes over the messages of a gRPC-Web body, and keeps its trailers.
#[derive(Default)]
pub struct WebBody {
    /// Known from the first byte, since no frame starts with a letter.
    is_base64: Option<bool>,
    undecoded: Vec<u8>,
    /// The current frame's kind and length, as far as they have come.
    prefix: Vec<u8>,
    left: usize,
    trailers: Vec<u8>,
}

impl WebBody {
    pub fn feed(&mut self, piece: &[u8]) {
        let Some(first) = piece.first() else { return };
        if !*self.is_base64.get_or_insert(first.is_ascii_alphabetic()) {
            return self.read_frames(piece);
        }
        self.undecoded.extend(piece);
        let whole: Vec<u8> = self.undecoded.drain(..self.undecoded.len() & !3).collect();
        let mut rest = &whole[..];
        // A server pads wherever it flushes, so the text is several encodings in a row.
        while !rest.is_empty() {
            let padded = memchr::memchr(b'=', rest).map_or(rest.len(), |at| (at | 3) + 1);
            let (run, after) = rest.split_at(padded);
            self.read_frames(&BASE64_STANDARD.decode(run).unwrap_or_default());
            rest = after;
        }
    }

    fn read_frames(&mut self, mut bytes: &[u8]) {
        while !bytes.is_empty() {
            if self.prefix.len() < PREFIX_SIZE {
                self.prefix.extend(bytes.split_off_first());
                if let [_, a, b, c, d] = self.prefix[..] {
                    self.left = u32::from_be_bytes([a, b, c, d]) as usize;
                }
                continue;
            }
            let (content, rest) = bytes.split_at(self.left.min(bytes.len()));
            if self.prefix[0] == TRAILERS_FRAME {
                let room = HEADER_LIMIT - self.trailers.len();
                self.trailers.extend(&content[..content.len().min(room)]);
            }
            (bytes, self.left) = (rest, self.left - content.len());
            if self.left == 0 {
                self.prefix.clear();
            }
        }
    }

    /// The lines of the trailers, or none if the body ended in the middle of a frame.
    pub fn trailers(&self) -> impl Iterator<Item = &[u8]> {
        let lines = self.trailers.split(|&byte| byte == b'\n');
        lines.filter(|_| self.left == 0)
    }
}
