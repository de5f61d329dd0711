//! Runs each request on its own thread. Threads are reused, since starting one costs more than most
//! requests.

use std::sync::mpsc::{self, Sender};
use std::sync::{Arc, Mutex};
use std::thread;

use crate::error::{Code, Result};

const MAX_THREADS: usize = 256;

type Job = Box<dyn FnOnce() + Send>;

#[derive(Default)]
pub struct ThreadPool {
    idle: Arc<Mutex<Vec<Sender<Job>>>>,
    started: usize,
}

impl ThreadPool {
    /// Never queues: a request behind a long wait would seem to hang.
    pub fn run(&mut self, job: impl FnOnce() + Send + 'static) -> Result<()> {
        let idle = self.idle.lock().unwrap().pop();
        let thread = idle.map_or_else(|| self.start_thread(), Ok)?;
        thread.send(Box::new(job)).expect("threads never end");
        Ok(())
    }

    fn start_thread(&mut self) -> Result<Sender<Job>> {
        if self.started == MAX_THREADS {
            return Err(Code::Busy.because(format!("{MAX_THREADS} requests are in flight")));
        }
        let (sender, jobs) = mpsc::channel::<Job>();
        let (idle, own_sender) = (self.idle.clone(), sender.clone());
        let work = move || {
            for job in jobs {
                job();
                idle.lock().unwrap().push(own_sender.clone());
            }
        };
        thread::Builder::new()
            .spawn(work)
            .map_err(|error| Code::Busy.because(format!("cannot start a thread: {error}")))?;
        self.started += 1;
        Ok(sender)
    }
}
