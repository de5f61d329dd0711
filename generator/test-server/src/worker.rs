//! One thread's event loop.

use std::collections::BTreeSet;
use std::io::{self, PipeReader, Read};
use std::os::fd::{AsRawFd, RawFd};
use std::sync::Arc;
use std::sync::mpsc::{self, Receiver};
use std::thread;
use std::time::{Duration, Instant};

use rustls::{ServerConfig, ServerConnection};
use socket2::Socket;

use crate::acceptor::{Acceptor, Mailbox};
use crate::connection::{Connection, Needs};
use crate::listener::Listener;
use crate::options::Options;
use crate::reply::Reply;
use crate::responder::{Counts, Responder};
use crate::sys::{Alarm, Epoll, Event};

const READ_BYTES: usize = 64 << 10;
/// A listener that cannot accept stays readable, so it is left alone for this long.
const ACCEPT_PAUSE: Duration = Duration::from_millis(50);

/// Starts the workers, and returns their counts.
pub fn start(
    options: &Options,
    reply: &Reply,
    tls: Option<Arc<ServerConfig>>,
    listeners: &[Listener],
) -> io::Result<Vec<Arc<Counts>>> {
    let mut acceptor = Acceptor::default();
    for listener in listeners {
        acceptor.listeners.push(listener.socket.try_clone()?);
    }
    let mut all_counts = Vec::new();
    for index in (0..options.workers).rev() {
        let (epoll, alarm) = (Epoll::new()?, Alarm::new()?);
        epoll.add(alarm.fd())?;
        let source = if index == 0 {
            acceptor
                .listeners
                .iter()
                .try_for_each(|listener| epoll.add(listener.as_raw_fd()))?;
            Source::Listeners(std::mem::take(&mut acceptor))
        } else {
            let ((sockets, inbox), (rung, bell)) = (mpsc::channel(), io::pipe()?);
            epoll.add(rung.as_raw_fd())?;
            acceptor.others.push(Mailbox { sockets, bell });
            Source::Inbox(inbox, rung)
        };
        let counts = Arc::<Counts>::default();
        all_counts.push(counts.clone());
        let (reply, tls, spin) = (reply.clone(), tls.clone(), options.spin);
        thread::Builder::new()
            .name(format!("worker-{index}"))
            .spawn(move || {
                Worker {
                    epoll,
                    alarm,
                    alarm_at: None,
                    spin,
                    source,
                    tls,
                    responder: Responder::new(reply, counts),
                    connections: Vec::new(),
                    timers: BTreeSet::new(),
                    scratch: vec![0; READ_BYTES],
                }
                .run();
            })?;
    }
    Ok(all_counts)
}

/// Where a worker's connections come from.
enum Source {
    Listeners(Acceptor),
    Inbox(Receiver<Socket>, PipeReader),
}

struct Worker {
    epoll: Epoll,
    alarm: Alarm,
    alarm_at: Option<Instant>,
    spin: Duration,
    source: Source,
    tls: Option<Arc<ServerConfig>>,
    responder: Responder,
    /// By descriptor, each with the needs that `epoll` and `timers` now reflect.
    connections: Vec<Option<(Connection, Needs)>>,
    timers: BTreeSet<(Instant, RawFd)>,
    scratch: Vec<u8>,
}

impl Worker {
    fn run(&mut self) {
        let mut events = Vec::new();
        loop {
            let sleep = self.prepare_sleep();
            self.epoll.wait(&mut events, sleep);
            let mut accepted = Vec::new();
            for event in events.drain(..) {
                if self.is_connection(event.fd) {
                    self.serve(&event);
                } else if event.fd != self.alarm.fd() {
                    self.collect_connections(event.fd, &mut accepted);
                }
                // Between events, so that a long batch delays no response that is due.
                self.run_timers();
            }
            self.run_timers();
            // Only now, or an event of a closed connection could reach one with its descriptor.
            for socket in accepted {
                // On failure the socket is closed, which is all that the client can be told.
                let _ = self.adopt(socket);
            }
        }
    }

    /// Sets the alarm, and says whether the next timer is far enough away to sleep.
    fn prepare_sleep(&mut self) -> bool {
        let wake_at = self
            .timers
            .first()
            .map(|&(due, _)| due.checked_sub(self.spin).unwrap_or(due));
        let remaining = wake_at.map(|at| at.saturating_duration_since(Instant::now()));
        if remaining == Some(Duration::ZERO) {
            return false;
        }
        if wake_at != self.alarm_at {
            self.alarm.set(remaining.unwrap_or_default());
            self.alarm_at = wake_at;
        }
        true
    }

    fn run_timers(&mut self) {
        while let Some(&(due, fd)) = self.timers.first()
            && due <= Instant::now()
        {
            self.timers.pop_first();
            if self.is_connection(fd) {
                self.serve(&Event {
                    fd,
                    readable: false,
                    broken: false,
                });
            } else {
                self.watch_listener(fd, true);
            }
        }
    }

    fn is_connection(&self, fd: RawFd) -> bool {
        matches!(self.connections.get(fd as usize), Some(Some(_)))
    }

    fn collect_connections(&mut self, fd: RawFd, accepted: &mut Vec<Socket>) {
        match &mut self.source {
            Source::Listeners(acceptor) => {
                if acceptor.accept(fd, accepted).is_err() {
                    self.watch_listener(fd, false);
                    self.timers.insert((Instant::now() + ACCEPT_PAUSE, fd));
                }
            }
            Source::Inbox(inbox, rung) if rung.as_raw_fd() == fd => {
                let count = rung.read(&mut self.scratch).unwrap_or(0);
                accepted.extend(inbox.try_iter().take(count));
            }
            Source::Inbox(..) => {}
        }
    }

    fn watch_listener(&self, fd: RawFd, watch: bool) {
        self.epoll
            .change(fd, watch, false)
            .expect("a listener stays registered");
    }

    fn adopt(&mut self, socket: Socket) -> io::Result<()> {
        let fd = socket.as_raw_fd();
        let tls = self
            .tls
            .clone()
            .map(ServerConnection::new)
            .transpose()
            .map_err(io::Error::other)?;
        self.epoll.add(fd)?;
        if self.connections.len() <= fd as usize {
            self.connections.resize_with(fd as usize + 1, || None);
        }
        let needs = Needs {
            read: true,
            ..Needs::default()
        };
        self.connections[fd as usize] = Some((Connection::new(socket, tls), needs));
        self.responder.counts.connections.add(1);
        Ok(())
    }

    fn serve(&mut self, event: &Event) {
        let fd = event.fd;
        let slot = &mut self.connections[fd as usize];
        let Some((connection, before)) = slot else {
            return;
        };
        let mut step = || {
            if event.readable {
                connection.read(&mut self.scratch).ok()?;
            } else if event.broken {
                return None;
            }
            let needs = connection
                .advance(&mut self.responder, Instant::now())
                .ok()??;
            if (needs.read, needs.write) != (before.read, before.write) {
                self.epoll.change(fd, needs.read, needs.write).ok()?;
            }
            Some(needs)
        };
        let needs = step();
        let due = needs.and_then(|needs| needs.due);
        if due != before.due {
            if let Some(old) = before.due {
                self.timers.remove(&(old, fd));
            }
            self.timers.extend(due.map(|due| (due, fd)));
        }
        match needs {
            Some(needs) => *before = needs,
            None => *slot = None,
        }
    }
}
