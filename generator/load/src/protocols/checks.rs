//! What a request wants to know of its reply, beyond the status, and how that is found out.

use std::sync::Arc;

use super::grpc::{self, Dialect, WebBody};
use super::{Needle, Reply, Search, decimal};

/// Each has a bit in `Matches`.
pub const MAX_FIELDS: usize = 64;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Section {
    Headers,
    Trailers,
}

impl Section {
    /// The section that the next block of fields belongs to, given what has arrived so far.
    pub fn after(reply: &Reply) -> Self {
        if reply.status == 0 {
            Self::Headers
        } else {
            Self::Trailers
        }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct ExpectedField {
    pub section: Section,
    pub name: String,
    /// If this is None, any value matches.
    pub value: Option<String>,
}

#[derive(Default)]
pub struct Checks {
    pub text: Option<Arc<Needle>>,
    pub fields: Vec<ExpectedField>,
    /// Set if the request is a gRPC call.
    pub grpc: Option<Dialect>,
}

/// Checks one response. It allocates nothing until there is something to look for.
#[derive(Default)]
pub struct ResponseChecker(Option<Box<Matches>>);

#[derive(Default)]
struct Matches {
    search: Search,
    web_body: WebBody,
    /// A bit for each expected field that was seen in that section.
    in_headers: u64,
    in_trailers: u64,
    /// gRPC's "trailers-only" reply has its trailers among its headers.
    is_trailers_only: bool,
}

impl ResponseChecker {
    pub fn body(&mut self, checks: &Checks, piece: &[u8]) {
        if let Some(text) = checks.text.as_deref() {
            self.matches().search.feed(Some(text), piece);
        }
        if checks.grpc == Some(Dialect::Web) {
            self.matches().web_body.feed(piece);
        }
    }

    pub fn field(&mut self, checks: &Checks, section: Section, name: &[u8], value: &[u8]) {
        if !checks.fields.is_empty() {
            self.matches().field(checks, section, name, value);
        }
    }

    /// Writes what was found into the reply. The next reply starts afresh.
    pub fn finish(&mut self, checks: &Checks, reply: &mut Reply) {
        let mut met = 0;
        if let Some(matches) = &mut self.0 {
            let mut matches = std::mem::take(&mut **matches);
            let web_body = std::mem::take(&mut matches.web_body);
            for (name, value) in web_body.trailers().filter_map(split_field) {
                note_grpc_status(reply, name, value);
                matches.field(checks, Section::Trailers, name, value);
            }
            reply.has_text = matches.search.finish();
            met = matches.count_met(checks);
        }
        reply.lacks_field = met < checks.fields.len();
        if checks.grpc.is_some() && reply.status < 400 {
            reply.grpc_status.get_or_insert(grpc::Status::MISSING);
        }
    }

    fn matches(&mut self) -> &mut Matches {
        self.0.get_or_insert_default()
    }
}

impl Matches {
    fn field(&mut self, checks: &Checks, section: Section, name: &[u8], value: &[u8]) {
        let seen = match section {
            Section::Headers => &mut self.in_headers,
            Section::Trailers => &mut self.in_trailers,
        };
        // A new status means that the headers so far were those of an interim reply.
        if name == b":status" {
            *seen = 0;
        }
        for (index, expected) in checks.fields.iter().enumerate() {
            let has_value = |wanted: &String| wanted.as_bytes() == value.trim_ascii();
            if name.eq_ignore_ascii_case(expected.name.as_bytes())
                && expected.value.as_ref().is_none_or(has_value)
            {
                *seen |= 1 << index;
            }
        }
        self.is_trailers_only |= section == Section::Headers && is_grpc_status(name);
    }

    fn count_met(&self, checks: &Checks) -> usize {
        let is_met = |(index, expected): &(usize, &ExpectedField)| {
            let seen = match expected.section {
                Section::Headers => self.in_headers,
                Section::Trailers if self.is_trailers_only => self.in_headers | self.in_trailers,
                Section::Trailers => self.in_trailers,
            };
            seen >> index & 1 == 1
        };
        checks.fields.iter().enumerate().filter(is_met).count()
    }
}

/// The name and value of a line such as `grpc-status: 0`.
pub fn split_field(line: &[u8]) -> Option<(&[u8], &[u8])> {
    let colon = memchr::memchr(b':', line)?;
    Some((&line[..colon], line[colon + 1..].trim_ascii()))
}

#[inline]
pub fn note_grpc_status(reply: &mut Reply, name: &[u8], value: &[u8]) {
    if is_grpc_status(name) {
        reply.grpc_status = Some(grpc::Status::received(decimal(value)));
    }
}

#[inline]
fn is_grpc_status(name: &[u8]) -> bool {
    name.eq_ignore_ascii_case(grpc::STATUS_FIELD.as_bytes())
}

/// How a reply compares with what its request expected.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct CheckResult {
    pub succeeded: bool,
    pub check_failed: bool,
    /// Its status is one that was asked for.
    pub expected: bool,
    /// The status of a gRPC call that failed.
    pub grpc_error: Option<grpc::Status>,
}
