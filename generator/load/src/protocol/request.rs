//! A request, as it is described and as it is encoded.

use std::ops::Deref;
use std::sync::Arc;

use bytes::Bytes;

use super::{Needle, http1, http2, http3};
use crate::config::flags::Protocol;

pub struct Message<'a> {
    pub method: &'a str,
    pub scheme: &'a str,
    pub authority: &'a str,
    pub path: &'a str,
    pub headers: &'a [(String, String)],
    pub body: &'a Bytes,
    /// What the reply's body should contain.
    pub expected_text: Option<&'a Arc<Needle>>,
    /// Whether it is sent more than once, which makes it worth a place in a header table.
    pub repeated: bool,
}

pub enum Head {
    Http1(http1::Head),
    Http2(http2::Head),
    Http3(http3::Head),
}

pub struct Request {
    pub head: Head,
    pub body: Bytes,
    pub is_head: bool,
    pub expected_text: Option<Arc<Needle>>,
}

impl Request {
    pub fn encode(message: &Message, protocol: Protocol) -> Self {
        let head = match protocol {
            Protocol::Http1 => Head::Http1(http1::Head::encode(message)),
            Protocol::Http2 => Head::Http2(http2::Head::encode(message)),
            Protocol::Http3 => Head::Http3(http3::Head::encode(message)),
        };
        Self {
            head,
            body: message.body.clone(),
            is_head: message.method == "HEAD",
            expected_text: message.expected_text.cloned(),
        }
    }
}

/// A request that a session holds until its flight ends. It is in the session's own protocol.
pub enum Outgoing<'a> {
    /// Encoded before the run.
    Prepared(&'a Request),
    OneOff(Box<Request>),
}

impl Deref for Outgoing<'_> {
    type Target = Request;

    fn deref(&self) -> &Request {
        match self {
            Self::Prepared(request) => request,
            Self::OneOff(request) => request,
        }
    }
}
