//! A side's connections of one protocol, and the requests that are waiting for them.

use std::collections::VecDeque;

use tailwatch_common::clock::Nanos;

use super::pool::{NextConnection, Pool};
use crate::protocols::Attempt;

pub struct Client<'a> {
    pub pool: Pool<'a>,
    /// Requests that wait for a connection to open or to be sent again, each with the time it was
    /// queued. The rest of a closed loop's backlog stays in the source, where it takes no memory.
    pub pending: VecDeque<(Attempt, Nanos)>,
    pub active: usize,
    /// The last time that a request ended while `--max-active-requests` was reached.
    pub unblocked: Nanos,
}

impl<'a> Client<'a> {
    pub fn new(pool: Pool<'a>) -> Self {
        Self {
            pool,
            pending: VecDeque::new(),
            active: 0,
            unblocked: 0,
        }
    }

    /// Where a request could go now, if anywhere.
    pub fn next_connection(&self) -> Option<NextConnection> {
        self.pool
            .next_connection()
            .filter(|_| self.free_slots() > 0)
    }

    /// How many more requests may be in flight.
    pub fn free_slots(&self) -> usize {
        self.pool.limits.active - self.active
    }

    /// How many requests the connections now opening will take.
    pub fn opening_capacity(&self) -> usize {
        let streams = self.pool.opening().saturating_mul(self.pool.limits.streams);
        streams.min(self.free_slots())
    }
}
