//! A side's connections of one protocol, and the requests that are waiting for them.

use std::collections::VecDeque;

use super::pool::{Pool, Turn};
use crate::clock::Nanos;
use crate::protocol::Flight;

pub struct Lane<'a> {
    pub pool: Pool<'a>,
    /// Requests waiting for a connection to open, or to be sent again, each with when it began
    /// to. The rest of a closed loop's backlog stays in the source, where it takes no memory.
    pub pending: VecDeque<(Flight, Nanos)>,
    pub active: usize,
    /// When the limit on active requests last stopped holding any back.
    pub unblocked: Nanos,
}

impl<'a> Lane<'a> {
    pub fn new(pool: Pool<'a>) -> Self {
        Self {
            pool,
            pending: VecDeque::new(),
            active: 0,
            unblocked: 0,
        }
    }

    /// Where a request could go now, if anywhere.
    pub fn room(&self) -> Option<Turn> {
        self.pool.next_turn().filter(|_| self.spare() > 0)
    }

    /// How many more requests may be in flight.
    pub fn spare(&self) -> usize {
        self.pool.limits.active - self.active
    }

    /// How many requests the connections now opening will take.
    pub fn expected_room(&self) -> usize {
        let streams = self.pool.opening().saturating_mul(self.pool.limits.streams);
        streams.min(self.spare())
    }
}
