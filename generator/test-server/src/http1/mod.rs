//! One HTTP/1 connection's state. It turns bytes into bytes, and knows no socket and no clock.

mod request;
#[cfg(test)]
mod tests;

use std::collections::VecDeque;
use std::rc::Rc;
use std::time::Instant;

use crate::reply::Reply;
use crate::responder::{MAX_REQUESTS_IN_FLIGHT, OUTPUT_BUFFER_BYTES, Responder};

use request::{Head, RequestError};

const CLOSE: &[u8] = b"connection: close\r\n\r\n";
const KEEP_ALIVE: &[u8] = b"connection: keep-alive\r\n\r\n";

struct Response {
    reply: Rc<Reply>,
    due: Instant,
    /// The end of the head, or `None` once the head is written.
    head_end: Option<&'static [u8]>,
    body_left: u64,
}

#[derive(Default)]
pub struct Http1 {
    /// The request whose body is arriving.
    receiving: Option<Head>,
    responses: VecDeque<Response>,
    /// No further request will be read.
    closing: bool,
}

impl Http1 {
    /// Takes whole requests, and any part of a body, off the front of `input`.
    pub fn receive(&mut self, input: &mut &[u8], responder: &mut Responder, now: Instant) {
        while !self.closing && !input.is_empty() && self.responses.len() < MAX_REQUESTS_IN_FLIGHT {
            match self.take_request(input, responder) {
                Ok(None) => return,
                Ok(Some(head)) => {
                    responder.counts.http1_requests.add(1);
                    let reply = responder.reply_to(head.overrides);
                    self.closing = !head.keep_alive || reply.closes;
                    let head_end = match (head.keep_alive, head.is_http10) {
                        _ if reply.closes => b"\r\n",
                        (false, _) => CLOSE,
                        (true, true) => KEEP_ALIVE,
                        (true, false) => b"\r\n",
                    };
                    self.enqueue(reply, head_end, head.is_head_request, now);
                }
                Err((status, reason)) => {
                    self.closing = true;
                    self.receiving = None;
                    self.enqueue(Rc::new(Reply::refusal(status, reason)), CLOSE, false, now);
                }
            }
        }
    }

    fn take_request(
        &mut self,
        input: &mut &[u8],
        responder: &Responder,
    ) -> Result<Option<Head>, RequestError> {
        if self.receiving.is_none() {
            self.receiving = request::take_head(input)?;
        }
        let Some(head) = &mut self.receiving else {
            return Ok(None);
        };
        let complete = head
            .body
            .skip(input, &responder.counts.request_body_bytes)?;
        Ok(self.receiving.take_if(|_| complete))
    }

    fn enqueue(
        &mut self,
        reply: Rc<Reply>,
        head_end: &'static [u8],
        is_head_request: bool,
        now: Instant,
    ) {
        self.responses.push_back(Response {
            due: now + reply.settings.delay,
            head_end: Some(head_end),
            body_left: reply.body_bytes(is_head_request),
            reply,
        });
    }

    /// Writes the responses that are due, in order, until `output` is full.
    pub fn produce(&mut self, output: &mut Vec<u8>, now: Instant) {
        while let Some(response) = self.responses.front_mut() {
            if response.due > now || output.len() >= OUTPUT_BUFFER_BYTES {
                return;
            }
            if let Some(head_end) = response.head_end.take() {
                output.extend_from_slice(&response.reply.http1_head);
                output.extend_from_slice(head_end);
            }
            let count = response.body_left.min(OUTPUT_BUFFER_BYTES as u64);
            response
                .reply
                .write_body(output, response.body_left, count as usize);
            response.body_left -= count;
            if response.body_left == 0 {
                self.responses.pop_front();
            }
        }
        if let Some(head) = self.receiving.as_mut().filter(|head| head.expects_continue) {
            head.expects_continue = false;
            output.extend_from_slice(b"HTTP/1.1 100 Continue\r\n\r\n");
        }
    }

    pub fn next_due(&self) -> Option<Instant> {
        self.responses.front().map(|response| response.due)
    }

    pub fn is_finished(&self) -> bool {
        self.closing && self.responses.is_empty()
    }
}
