//! One connection: a transport, and the protocol session that runs over it.

use std::io;

use crate::clock::{self, Nanos};
use crate::config::flags::Protocol;
use crate::config::settings::Limits;
use crate::config::target::Endpoint;
use crate::net::{Event, Received, Transport};
use crate::protocol::{Outcome, Session, http1, http2};
use crate::results::counters::Counter;
use crate::results::figures::{Figures, Timing};

/// A large body gets this many reads at a turn, so that it cannot hold up other requests.
const READS_AT_A_TURN: usize = 2;

#[derive(Clone, Copy, PartialEq)]
enum Phase {
    Connecting,
    Handshaking,
    Open,
}

/// Where a connection's reads and writes are recorded.
pub struct Scratch<'a> {
    pub figures: &'a mut Figures,
    pub outcomes: &'a mut Vec<Outcome>,
    /// Whether bytes count: false in the warm-up.
    pub in_window: bool,
}

pub struct Connection<'a> {
    pub session: Box<dyn Session<'a> + 'a>,
    pub transport: Transport,
    pub opened: Nanos,
    /// When bytes last came in.
    pub arrived: Nanos,
    endpoint: &'a Endpoint,
    phase: Phase,
    connected: Nanos,
}

impl<'a> Connection<'a> {
    pub fn open(
        endpoint: &'a Endpoint,
        address: usize,
        limits: &Limits,
        timestamps: bool,
    ) -> io::Result<Self> {
        let most = limits.requests_per_connection;
        let header = endpoint.latency_header.as_deref();
        let session: Box<dyn Session> = match endpoint.protocol {
            Protocol::Http1 => Box::new(http1::Session::new(header, most)),
            Protocol::Http2 => Box::new(http2::Session::new(header, most, limits.streams)),
            Protocol::Http3 => return Err(io::ErrorKind::Unsupported.into()),
        };
        let opened = clock::now();
        let transport = Transport::connect(&endpoint.addresses[address], timestamps)?;
        let phase = Phase::Connecting;
        Ok(Self {
            session,
            transport,
            opened,
            arrived: 0,
            endpoint,
            phase,
            connected: 0,
        })
    }

    pub fn connected(&self) -> bool {
        self.phase != Phase::Connecting
    }

    pub fn established(&self) -> bool {
        self.phase == Phase::Open && self.session.established()
    }

    /// Does what an event allows. An error ends the connection.
    pub fn service(
        &mut self,
        event: Event,
        buffer: &mut [u8],
        scratch: &mut Scratch,
    ) -> io::Result<Received> {
        if self.phase == Phase::Connecting {
            self.finish_connecting(event, scratch.figures)?;
        }
        let received = if event.readable() {
            self.read(event, buffer, scratch)?
        } else {
            Received::Nothing
        };
        if self.phase == Phase::Handshaking && !self.transport.handshaking() {
            self.finish_handshake(scratch.figures)?;
        }
        if received == Received::End {
            self.session.end_of_input(clock::now(), scratch.outcomes);
        } else {
            self.flush(scratch)?;
        }
        Ok(received)
    }

    pub fn flush(&mut self, scratch: &mut Scratch) -> io::Result<()> {
        if self.phase != Phase::Open {
            return self.transport.write(&[]).map(drop);
        }
        let mut bytes = self.session.output();
        loop {
            let (offered, taken) = (bytes.len(), self.transport.write(bytes)?);
            self.session.wrote(taken);
            if scratch.in_window {
                scratch.figures.counters[Counter::BytesSent] += taken as u64;
            }
            bytes = self.session.output();
            if taken < offered || bytes.is_empty() {
                return Ok(());
            }
        }
    }

    fn read(
        &mut self,
        event: Event,
        buffer: &mut [u8],
        scratch: &mut Scratch,
    ) -> io::Result<Received> {
        for _ in 0..READS_AT_A_TURN {
            let received = self.transport.read(buffer, |bytes, at| {
                self.arrived = at;
                if scratch.in_window {
                    scratch.figures.counters[Counter::BytesReceived] += bytes.len() as u64;
                }
                self.session
                    .receive(bytes, at, scratch.outcomes)
                    .map_err(|violation| {
                        scratch.figures.counters[Counter::ProtocolErrors] += 1;
                        io::Error::other(violation)
                    })
            })?;
            // A close that came with the data raises no second event.
            if received != Received::Part && !(received == Received::Everything && event.hung_up())
            {
                return Ok(received);
            }
        }
        Ok(Received::Part)
    }

    fn finish_connecting(&mut self, event: Event, figures: &mut Figures) -> io::Result<()> {
        if event.hung_up() {
            self.transport.check_connected()?;
        }
        self.connected = clock::now();
        figures.record(Timing::Connect, self.connected - self.opened);
        self.phase = Phase::Open;
        if let Some(client) = &self.endpoint.tls {
            self.transport.start_tls(client)?;
            self.phase = Phase::Handshaking;
        }
        Ok(())
    }

    fn finish_handshake(&mut self, figures: &mut Figures) -> io::Result<()> {
        figures.record(Timing::Handshake, clock::now() - self.connected);
        figures.counters[Counter::Handshakes] += 1;
        let wants_http2 = self.endpoint.protocol == Protocol::Http2;
        if wants_http2 && self.transport.negotiated() != Some(b"h2") {
            return Err(io::Error::other(
                "the server did not agree to HTTP/2 in ALPN",
            ));
        }
        self.phase = Phase::Open;
        Ok(())
    }
}
