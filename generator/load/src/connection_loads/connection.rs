//! One connection that carries no requests.

use std::io;
use std::os::fd::BorrowedFd;
use std::time::Duration;

use rustls::HandshakeKind;
use socket2::SockRef;
use tailwatch_common::clock::{self, Nanos};
use tailwatch_common::poller::Event;

use crate::endpoint::Endpoint;
use crate::net::{Received, Transport};
use crate::results::counters::Counter;
use crate::results::stats::{Stats, Timing};

pub struct BareConnection {
    pub transport: Transport,
    pub began: Nanos,
    connected: Option<Nanos>,
    /// When our part of the last handshake, TCP's or TLS's, was done.
    pub established: Option<Nanos>,
}

impl BareConnection {
    pub fn new(transport: Transport, began: Nanos) -> io::Result<Self> {
        // SAFETY: the transport keeps the descriptor open.
        let fd = unsafe { BorrowedFd::borrow_raw(transport.fd()) };
        // Closing with a reset frees the port at once, where TIME_WAIT would hold it for a minute.
        SockRef::from(&fd).set_linger(Some(Duration::ZERO))?;
        Ok(Self {
            transport,
            began,
            connected: None,
            established: None,
        })
    }

    pub fn is_connected(&self) -> bool {
        self.connected.is_some()
    }

    /// Does what the event allows. What the server sends after the handshake is thrown away.
    pub fn advance(
        &mut self,
        event: Event,
        endpoint: &Endpoint,
        buffer: &mut [u8],
    ) -> io::Result<Received> {
        if self.connected.is_none() {
            if event.hung_up() {
                self.transport.check_connected()?;
            }
            self.connected = Some(clock::now());
            match &endpoint.tls {
                Some(client) => self.transport.start_tls(client)?,
                None => self.established = self.connected,
            }
        }
        let mut received = Received::Nothing;
        if event.readable() {
            // Read before writing, which would fail without saying what alert the server sent.
            received = self.transport.read(buffer, |_, _| Ok(()))?;
            if received == Received::Everything && event.hung_up() {
                received = Received::Part;
            }
        }
        if received != Received::End {
            match self.transport.write(&[]) {
                Err(error) if self.established.is_none() => return Err(error),
                _ => {}
            }
        }
        if self.established.is_none() && !self.transport.handshaking() {
            self.established = Some(clock::now());
        }
        Ok(received)
    }

    /// Records an established connection's times and counters.
    pub fn record(&mut self, stats: &mut Stats) {
        let (Some(connected), Some(established)) = (self.connected, self.established) else {
            return;
        };
        stats.counters[Counter::Connections] += 1;
        stats.record(Timing::Connect, connected - self.began);
        if let Some(tls) = self.transport.tls() {
            let resumed = tls.handshake_kind() == Some(HandshakeKind::Resumed);
            stats.record(Timing::Handshake, established - connected);
            stats.counters[Counter::Handshakes] += 1;
            stats.counters[Counter::SessionsReused] += u64::from(resumed);
        }
    }
}
