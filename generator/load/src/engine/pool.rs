//! One side's connections of one protocol in one worker: opening, taking turns, timing out and closing.

use std::cmp::Reverse;
use std::collections::{BinaryHeap, VecDeque};
use std::io;

use super::connection::{Connection, Scratch};
use super::dialer::{Dialer, LONGEST_PAUSE, Route};
use crate::clock::{self, MILLISECOND, NEVER, Nanos};
use crate::config::flags::Protocol;
use crate::config::settings::{Limits, Settings};
use crate::config::target::Endpoint;
use crate::net::{Event, Poller, Received};
use crate::protocol::{Ending, Flight, Outgoing};
use crate::results::counters::Counter;
use crate::results::figures::Figures;

/// Timeouts are found by looking at every connection, so they are gathered into ticks.
const TIMEOUT_TICK: Nanos = MILLISECOND;

#[derive(Clone, Copy, PartialEq)]
enum Standing {
    Opening,
    Serving,
    /// Finishing its streams, and no longer counted against the limit.
    Retired,
}

struct Member<'a> {
    connection: Connection<'a>,
    token: u64,
    route: Route,
    standing: Standing,
    has_turn: bool,
    has_replied: bool,
    free_since: Nanos,
    unflushed: bool,
    /// When it is to be woken. Its other entries in `alarms` are stale.
    alarm: Nanos,
}

/// The connection that is next to take a request.
#[derive(Clone, Copy)]
pub struct Turn {
    /// Since when it has had room.
    pub free_since: Nanos,
    /// Which of the target's URLs it leads to.
    pub endpoint: usize,
}

pub struct Pool<'a> {
    pub protocol: Protocol,
    pub limits: Limits,
    pub endpoints: &'a [Endpoint],
    settings: &'a Settings,
    poller: &'a Poller,
    side: usize,
    members: Vec<Option<Member<'a>>>,
    vacant: Vec<usize>,
    /// Members with room, least recently used first.
    turns: VecDeque<usize>,
    unflushed: Vec<usize>,
    /// QUIC's timers, by time and slot.
    alarms: BinaryHeap<Reverse<(Nanos, usize)>>,
    dialer: Dialer,
    serial: u32,
    opening: usize,
    serving: usize,

    next_timeout: Nanos,
}

/// A token is a side, a protocol, a slot and a serial number, which tells a slot's tenants apart.
pub fn side_of(token: u64) -> usize {
    (token >> 63) as usize
}

pub fn is_of(token: u64, protocol: Protocol) -> bool {
    token >> 61 & 3 == protocol as u64
}

fn slot_of(token: u64) -> usize {
    (token << 3 >> 35) as usize
}

impl<'a> Pool<'a> {
    pub fn new(
        settings: &'a Settings,
        poller: &'a Poller,
        worker: usize,
        side: usize,
        protocol: Protocol,
    ) -> Self {
        let limits = settings.limits_for(protocol);
        let endpoints = settings.targets[side].speaking(protocol);
        Self {
            protocol,
            limits,
            endpoints,
            settings,
            poller,
            side,
            members: Vec::new(),
            vacant: Vec::new(),
            turns: VecDeque::new(),
            unflushed: Vec::new(),
            alarms: BinaryHeap::new(),
            dialer: Dialer::new(endpoints, limits.connections, worker),
            serial: 0,
            opening: 0,
            serving: 0,

            next_timeout: NEVER,
        }
    }

    pub fn opening(&self) -> usize {
        self.opening
    }

    pub fn size(&self) -> usize {
        self.opening + self.serving
    }

    /// Whether connecting has just failed, leaving nothing that a request could wait for.
    pub fn is_down(&self) -> bool {
        self.dialer.failing && self.size() == 0
    }

    /// When there is next something to do that no event will announce.
    pub fn next_deadline(&self, now: Nanos) -> Nanos {
        let alarm = self.alarms.peek().map_or(NEVER, |Reverse((due, _))| *due);
        self.next_timeout.min(self.dialer.resumes(now)).min(alarm)
    }

    /// Starts another connection, if one is allowed now.
    pub fn open(&mut self, now: Nanos, figures: &mut Figures) -> bool {
        let Settings {
            flags,
            kernel_timestamps,
            ..
        } = self.settings;
        let limits = &self.limits;
        let probing = self.dialer.failing && self.opening > 0;
        if self.size() >= limits.connections || self.dialer.is_paused(now) || probing {
            return false;
        }
        let route = self.dialer.dial();
        let slot = self.vacant.last().copied().unwrap_or(self.members.len());
        self.serial = self.serial.wrapping_add(1);
        let owner = (self.side as u64) << 63 | (self.protocol as u64) << 61;
        let token = owner | (slot as u64) << 32 | u64::from(self.serial);
        let target = &self.endpoints[route.endpoint];
        let opened = Connection::open(target, route.address, limits, *kernel_timestamps)
            .and_then(|new| self.poller.watch(new.fd(), token).map(|()| new));
        let connection = match opened {
            Ok(connection) => connection,
            Err(error) => {
                self.dialer.hang_up(route);
                return self.could_not_open(route, &error, figures);
            }
        };
        if self.vacant.pop().is_none() {
            self.members.push(None);
        }
        self.members[slot] = Some(Member {
            connection,
            token,
            route,
            standing: Standing::Opening,
            has_turn: false,
            has_replied: false,
            free_since: 0,
            unflushed: false,
            alarm: NEVER,
        });
        self.opening += 1;

        self.next_timeout = self.next_timeout.min(now + flags.timeout);
        true
    }

    /// None if no connection has room.
    pub fn next_turn(&self) -> Option<Turn> {
        let member = self.members[*self.turns.front()?].as_ref()?;
        Some(Turn {
            free_since: member.free_since,
            endpoint: member.route.endpoint,
        })
    }

    /// Sends on the next connection in turn. HTTP/2 waits for `flush`, to share a write.
    pub fn send(&mut self, flight: Flight, request: Outgoing<'a>, scratch: &mut Scratch) {
        let slot = self.turns.pop_front().expect("the caller saw room");
        let member = self.members[slot]
            .as_mut()
            .expect("a closed connection has no turn");
        member.connection.session.send(flight, request);
        member.has_turn = member.connection.session.has_room();
        self.next_timeout = self
            .next_timeout
            .min(flight.sent + self.settings.flags.request_timeout);
        if member.has_turn {
            self.turns.push_back(slot);
            if !std::mem::replace(&mut member.unflushed, true) {
                self.unflushed.push(slot);
            }
        } else {
            self.flush_one(slot, flight.sent, scratch);
        }
    }

    pub fn flush(&mut self, now: Nanos, scratch: &mut Scratch) {
        while let Some(slot) = self.unflushed.pop() {
            self.flush_one(slot, now, scratch);
        }
    }

    fn flush_one(&mut self, slot: usize, now: Nanos, scratch: &mut Scratch) {
        let Some(member) = &mut self.members[slot] else {
            return;
        };
        member.unflushed = false;
        match member.connection.flush(scratch) {
            Ok(()) => self.review(slot, now, scratch.figures),
            // The server may have answered before it hung up, so read before giving up.
            Err(_)
                if self
                    .poller
                    .remind(member.connection.fd(), member.token)
                    .is_ok() => {}
            Err(error) => self.lose(slot, &error, scratch),
        }
    }

    /// Handles an event that was not there yet at `since`. Returns when any bytes arrived.
    pub fn service(
        &mut self,
        event: Event,
        since: Nanos,
        buffer: &mut [u8],
        scratch: &mut Scratch,
    ) -> Nanos {
        let slot = slot_of(event.token());
        let member = self.members[slot]
            .as_mut()
            .filter(|member| member.token == event.token());
        let Some(Member {
            connection,
            token,
            has_replied,
            ..
        }) = member
        else {
            return since;
        };
        let received =
            connection
                .service(event, buffer, scratch)
                .and_then(|received| match received {
                    Received::End => Err(io::Error::other("the server closed the connection")),
                    Received::Part => self.poller.remind(connection.fd(), *token),
                    _ => Ok(()),
                });
        let stamped = self.settings.kernel_timestamps && !scratch.outcomes.is_empty();
        let arrived = if stamped { connection.arrived } else { since };
        if scratch
            .outcomes
            .iter()
            .any(|outcome| matches!(outcome.ending, Ending::Replied(_)))
        {
            *has_replied = true;
            self.dialer.replied();
        }
        match received {
            Ok(()) => self.review(slot, arrived, scratch.figures),
            Err(error) => self.lose(slot, &error, scratch),
        }
        arrived
    }

    /// Brings the pool's view of a member up to date with its session.
    fn review(&mut self, slot: usize, now: Nanos, figures: &mut Figures) {
        let Some(member) = &mut self.members[slot] else {
            return;
        };
        if self.protocol == Protocol::Http3 {
            let deadline = member.connection.session.deadline();
            if deadline < member.alarm {
                member.alarm = deadline;
                self.alarms.push(Reverse((deadline, slot)));
            }
        }
        if member.standing == Standing::Opening {
            if !member.connection.established() {
                return;
            }
            member.standing = Standing::Serving;
            self.opening -= 1;
            self.serving += 1;
            self.dialer.failing = false;
            self.dialer.accepted(member.route);
            count_connection(self.protocol, figures);
        }
        let session = &member.connection.session;
        if session.has_room() != member.has_turn {
            member.has_turn = !member.has_turn;
            member.free_since = now;
            if member.has_turn {
                self.turns.push_back(slot);
            } else {
                self.turns.retain(|&other| other != slot);
            }
        }
        if session.retired() {
            if member.standing == Standing::Serving {
                member.standing = Standing::Retired;
                self.serving -= 1;
                self.dialer.hang_up(member.route);
            }
            if session.in_flight() == 0 {
                self.remove(slot);
            }
        }
    }

    fn remove(&mut self, slot: usize) -> Option<Member<'a>> {
        let mut member = self.members[slot].take()?;
        member.connection.take_leave();
        self.vacant.push(slot);
        // A server that ends every connection at once must not be met with a storm of them.
        if !member.has_replied && member.standing != Standing::Opening {
            let now = clock::now();
            if now - member.connection.opened < LONGEST_PAUSE {
                self.dialer.back_off(now);
            }
        }
        if member.has_turn {
            self.turns.retain(|&other| other != slot);
        }
        match member.standing {
            Standing::Opening => self.opening -= 1,
            Standing::Serving => self.serving -= 1,
            Standing::Retired => return Some(member),
        }
        self.dialer.hang_up(member.route);
        Some(member)
    }

    fn lose(&mut self, slot: usize, error: &io::Error, scratch: &mut Scratch) {
        let Some(mut member) = self.remove(slot) else {
            return;
        };
        let (now, connection) = (clock::now(), &mut member.connection);
        if member.standing == Standing::Opening {
            if connection.connected() {
                self.dialer.accepted(member.route);
            }
            self.could_not_open(member.route, error, scratch.figures);
            return;
        }
        scratch.figures.counters[Counter::ClosedByServer] += 1;
        if connection.session.in_flight() > 0 {
            scratch.figures.note_error(&error.to_string());
            connection
                .session
                .abandon(NEVER, Ending::Reset(""), now, scratch.outcomes);
        }
    }

    /// Returns whether it is worth trying again at once.
    fn could_not_open(&mut self, route: Route, error: &io::Error, figures: &mut Figures) -> bool {
        let Some(counter) = self.dialer.failed(route, error, clock::now()) else {
            return true;
        };
        figures.counters[counter] += 1;
        if counter == Counter::ConnectionFailure {
            count_connection(self.protocol, figures);
            figures.note_error(&error.to_string());
        }
        false
    }

    fn sound_alarms(&mut self, now: Nanos, scratch: &mut Scratch) {
        while let Some(&Reverse((due, slot))) = self.alarms.peek()
            && due <= now
        {
            self.alarms.pop();
            let Some(member) = self.members[slot].as_mut().filter(|it| it.alarm == due) else {
                continue;
            };
            member.alarm = NEVER;
            match member.connection.wake(scratch) {
                Ok(()) => self.flush_one(slot, now, scratch),
                Err(error) => self.lose(slot, &error, scratch),
            }
        }
    }

    /// Runs the timers, and gives up on connections and requests that have taken too long.
    pub fn expire(&mut self, now: Nanos, scratch: &mut Scratch) {
        self.sound_alarms(now, scratch);
        if now < self.next_timeout {
            return;
        }
        let (to_connect, to_reply) = (
            self.settings.flags.timeout,
            self.settings.flags.request_timeout,
        );
        let mut next = NEVER;
        for slot in 0..self.members.len() {
            let Some(Member {
                connection,
                standing,
                ..
            }) = &mut self.members[slot]
            else {
                continue;
            };
            if *standing != Standing::Opening {
                let cutoff = now.saturating_sub(to_reply);
                let oldest =
                    connection
                        .session
                        .abandon(cutoff, Ending::TimedOut, now, scratch.outcomes);
                next = next.min(oldest.map_or(NEVER, |sent| sent + to_reply));
                self.flush_one(slot, now, scratch);
            } else if now < connection.opened + to_connect {
                next = next.min(connection.opened + to_connect);
            } else {
                scratch.figures.counters[Counter::ConnectTimeouts] += 1;
                self.lose(slot, &io::Error::other("connecting timed out"), scratch);
            }
        }
        self.next_timeout = next.max(now + TIMEOUT_TICK);
    }

    /// Closes everything, and reports what was in flight as unfinished.
    pub fn close(&mut self, now: Nanos, scratch: &mut Scratch) {
        for slot in 0..self.members.len() {
            let Some(mut member) = self.remove(slot) else {
                continue;
            };
            member
                .connection
                .session
                .abandon(NEVER, Ending::Unfinished, now, scratch.outcomes);
            if member.standing == Standing::Opening && member.connection.connected() {
                count_connection(self.protocol, scratch.figures);
            }
        }
    }
}

fn count_connection(protocol: Protocol, figures: &mut Figures) {
    let kind = match protocol {
        Protocol::Http1 => Counter::Http1Connections,
        Protocol::Http2 => Counter::Http2Connections,
        Protocol::Http3 => Counter::Http3Connections,
    };
    figures.counters[Counter::Connections] += 1;
    figures.counters[kind] += 1;
}
