//! A machine-wide lock, so that measurements take turns.
//!
//! `flock` alone is unfair: a holder that releases and asks again at once beats the waiter that it
//! woke. So everyone first passes a turnstile, a second lock held only while waiting for the first.

use std::fs::{File, Permissions};
use std::io;
use std::os::unix::fs::{OpenOptionsExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Condvar, Mutex};
use std::time::Duration;

use crate::error::{Context, Error, Result, if_present};
use crate::sys;

pub struct Reservation {
    path: PathBuf,
    state: Mutex<LockState>,
    changed: Condvar,
}

#[derive(Default)]
struct LockState {
    held: Option<File>,
    /// A thread is blocked in `flock`. It stays there when a request times out, so a caller that
    /// asks again has kept its place.
    queued: bool,
    waiting_requests: usize,
    failure: Option<Error>,
}

impl Reservation {
    pub fn new(path: PathBuf) -> Arc<Self> {
        Arc::new(Self {
            path,
            state: Mutex::default(),
            changed: Condvar::new(),
        })
    }

    pub fn reserve(self: &Arc<Self>, timeout: Duration) -> Result<bool> {
        let mut state = self.state.lock().unwrap();
        if state.held.is_none() && !state.queued {
            let mut turnstile_path = self.path.clone().into_os_string();
            turnstile_path.push(".queue");
            let turnstile = open_shared(turnstile_path.as_ref()).at(turnstile_path.as_ref())?;
            let machine = open_shared(&self.path).at(&self.path)?;
            if turnstile.try_lock().is_ok() && machine.try_lock().is_ok() {
                state.held = Some(machine);
            } else {
                let this = self.clone();
                let queue = move || this.queue(turnstile, machine);
                sys::spawn_thread(queue)?;
                state.queued = true;
            }
        }
        state.waiting_requests += 1;
        (state, _) = self
            .changed
            .wait_timeout_while(state, timeout, |state| state.queued)
            .unwrap();
        state.waiting_requests -= 1;
        state.failure.take().map_or(Ok(state.held.is_some()), Err)
    }

    fn queue(&self, turnstile: File, machine: File) {
        let locked = turnstile
            .lock()
            .and_then(|()| machine.lock())
            .at(&self.path);
        let mut state = self.state.lock().unwrap();
        match locked {
            Ok(()) if state.waiting_requests > 0 => state.held = Some(machine),
            Ok(()) => drop(machine),
            Err(error) => state.failure = Some(error),
        }
        drop(turnstile);
        state.queued = false;
        self.changed.notify_all();
    }

    pub fn release(&self) {
        self.state.lock().unwrap().held = None;
    }
}

/// Opens a file that any user may have made and every user must be able to lock.
fn open_shared(path: &Path) -> io::Result<File> {
    // In a sticky directory, Linux refuses O_CREAT on another user's file.
    let flags = libc::O_NOFOLLOW | libc::O_NONBLOCK;
    loop {
        if let Some(file) = if_present(File::options().read(true).custom_flags(flags).open(path))? {
            return Ok(file);
        }
        match File::create_new(path) {
            Ok(file) => {
                return file
                    .set_permissions(Permissions::from_mode(0o444))
                    .map(|()| file);
            }
            Err(error) if error.kind() == io::ErrorKind::AlreadyExists => {}
            Err(error) => return Err(error),
        }
    }
}
