//! One connection: a transport, and the protocol session that runs over it.

use std::io;
use std::os::fd::RawFd;

use rustls::HandshakeKind;

use crate::clock::{self, Nanos};
use crate::config::flags::Protocol;
use crate::config::settings::Limits;
use crate::config::target::Endpoint;
use crate::net::{Datagrams, Event, Received, Transport};
use crate::protocol::{Outcome, Session, http1, http2, http3};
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

enum Wire {
    Stream(Transport),
    /// For QUIC, where the session connects and encrypts.
    Datagrams(Datagrams),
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
    wire: Wire,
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
        let (address, sources) = (&endpoint.addresses[address], &endpoint.sources);
        let session: Box<dyn Session> = match endpoint.quic.as_ref().zip(address.as_socket()) {
            Some((client, server)) => Box::new(http3::Session::new(
                client,
                server,
                header,
                most,
                limits.streams,
            )?),
            None if endpoint.protocol == Protocol::Http1 => {
                Box::new(http1::Session::new(header, most))
            }
            None => Box::new(http2::Session::new(header, most, limits.streams)),
        };
        let opened = clock::now();
        let wire = match endpoint.quic {
            Some(_) => Wire::Datagrams(Datagrams::connect(sources, address, timestamps)?),
            None => Wire::Stream(Transport::connect_from(sources, address, timestamps)?),
        };
        let phase = Phase::Connecting;
        Ok(Self {
            session,
            wire,
            opened,
            arrived: 0,
            endpoint,
            phase,
            connected: 0,
        })
    }

    pub fn fd(&self) -> RawFd {
        match &self.wire {
            Wire::Stream(transport) => transport.fd(),
            Wire::Datagrams(socket) => socket.fd(),
        }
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
        if let Wire::Datagrams(socket) = &self.wire {
            let readable = event.readable() || socket.has_failed();
            return self.service_quic(event, readable, buffer, scratch);
        }
        if self.phase == Phase::Connecting {
            self.finish_connecting(event, scratch.figures)?;
        }
        let received = if event.readable() {
            self.read(event, buffer, scratch)?
        } else {
            Received::Nothing
        };
        if self.phase == Phase::Handshaking {
            self.finish_handshake(scratch.figures)?;
        }
        if received == Received::End {
            self.session.end_of_input(clock::now(), scratch.outcomes);
        } else {
            self.flush(scratch)?;
        }
        Ok(received)
    }

    fn service_quic(
        &mut self,
        event: Event,
        readable: bool,
        buffer: &mut [u8],
        scratch: &mut Scratch,
    ) -> io::Result<Received> {
        let mut received = Received::Nothing;
        if readable {
            received = self.read(event, buffer, scratch)?;
            self.wake(scratch)?;
        }
        if self.phase == Phase::Connecting && self.session.established() {
            (scratch.figures).record(Timing::Handshake, clock::now() - self.opened);
            scratch.figures.counters[Counter::Handshakes] += 1;
            self.phase = Phase::Open;
        }
        // The server may have answered before it went away, so read on until the error.
        Ok(self.flush(scratch).map_or(Received::Part, |()| received))
    }

    /// Runs the session's timers. An error ends the connection.
    pub fn wake(&mut self, scratch: &mut Scratch) -> io::Result<()> {
        let woken = self.session.wake(clock::now(), scratch.outcomes);
        woken.map_err(io::Error::other)
    }

    /// Closing a UDP socket tells the server nothing, and it would go on keeping the connection.
    pub fn take_leave(&mut self) {
        if let Wire::Datagrams(socket) = &mut self.wire {
            self.session.close();
            let _ = socket.write(self.session.output());
        }
    }

    pub fn flush(&mut self, scratch: &mut Scratch) -> io::Result<()> {
        if self.phase != Phase::Open
            && let Wire::Stream(transport) = &mut self.wire
        {
            return transport.write(&[]).map(drop);
        }
        let mut bytes = self.session.output();
        loop {
            let offered = bytes.len();
            let taken = match &mut self.wire {
                Wire::Stream(transport) => transport.write(bytes)?,
                Wire::Datagrams(socket) => socket.write(bytes)?,
            };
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
            let deliver = |bytes: &[u8], at| {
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
            };
            let received = match &mut self.wire {
                Wire::Stream(transport) => transport.read(buffer, deliver)?,
                Wire::Datagrams(socket) => socket.read(buffer, deliver)?,
            };
            // A close that came with the data raises no second event.
            if received != Received::Part && !(received == Received::Everything && event.hung_up())
            {
                return Ok(received);
            }
        }
        Ok(Received::Part)
    }

    fn finish_connecting(&mut self, event: Event, figures: &mut Figures) -> io::Result<()> {
        let Wire::Stream(transport) = &mut self.wire else {
            return Ok(());
        };
        if event.hung_up() {
            transport.check_connected()?;
        }
        self.connected = clock::now();
        figures.record(Timing::Connect, self.connected - self.opened);
        self.phase = Phase::Open;
        if let Some(client) = &self.endpoint.tls {
            transport.start_tls(client)?;
            self.phase = Phase::Handshaking;
        }
        Ok(())
    }

    /// Opens the connection, if TLS is ready.
    fn finish_handshake(&mut self, figures: &mut Figures) -> io::Result<()> {
        let Wire::Stream(transport) = &mut self.wire else {
            return Ok(());
        };
        if transport.handshaking() {
            return Ok(());
        }
        figures.record(Timing::Handshake, clock::now() - self.connected);
        figures.counters[Counter::Handshakes] += 1;
        let kind = transport.tls().and_then(|tls| tls.handshake_kind());
        figures.counters[Counter::SessionsReused] +=
            u64::from(kind == Some(HandshakeKind::Resumed));
        let wants_http2 = self.endpoint.protocol == Protocol::Http2;
        if wants_http2 && transport.negotiated() != Some(b"h2") {
            return Err(io::Error::other(
                "the server did not agree to HTTP/2 in ALPN",
            ));
        }
        self.phase = Phase::Open;
        Ok(())
    }
}
