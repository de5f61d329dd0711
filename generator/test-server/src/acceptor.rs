//! Accepts connections and gives them to the workers in turn. SO_REUSEPORT would choose by hash,
//! which spreads a benchmark's few connections unevenly, and differently each time.

use std::io::{self, ErrorKind, PipeWriter, Write};
use std::os::fd::{AsRawFd, RawFd};
use std::sync::mpsc::Sender;

use socket2::Socket;

/// Accepted before the connections that are already open get their turn.
const ACCEPTS_PER_TURN: usize = 32;

/// Passes accepted sockets to another worker.
pub struct WorkerChannel {
    pub sockets: Sender<Socket>,
    /// Gets a byte for each socket.
    pub wake_writer: PipeWriter,
}

/// Runs in the first worker's loop, so that a lone worker needs no second thread.
#[derive(Default)]
pub struct Acceptor {
    pub listeners: Vec<Socket>,
    pub others: Vec<WorkerChannel>,
    accepted_count: usize,
    warned: bool,
}

impl Acceptor {
    /// Adds this worker's share of the new connections to `kept`. Fails when out of resources.
    pub fn accept(&mut self, fd: RawFd, kept: &mut Vec<Socket>) -> io::Result<()> {
        let Some(listener) = self
            .listeners
            .iter()
            .find(|listener| listener.as_raw_fd() == fd)
        else {
            return Ok(());
        };
        for _ in 0..ACCEPTS_PER_TURN {
            let socket = match listener.accept4(libc::SOCK_NONBLOCK | libc::SOCK_CLOEXEC) {
                Ok((socket, _)) => socket,
                Err(error) if error.kind() == ErrorKind::WouldBlock => break,
                Err(error) if error.kind() == ErrorKind::ConnectionAborted => continue,
                Err(error) => {
                    if !std::mem::replace(&mut self.warned, true) {
                        let _ =
                            writeln!(io::stderr(), "warning: new connections must wait: {error}");
                    }
                    return Err(error);
                }
            };
            self.accepted_count += 1;
            let turn = self.accepted_count % (self.others.len() + 1);
            match self.others.get_mut(turn) {
                Some(other) => {
                    other.sockets.send(socket).map_err(io::Error::other)?;
                    other.wake_writer.write_all(&[0])?;
                }
                None => kept.push(socket),
            }
        }
        Ok(())
    }
}
