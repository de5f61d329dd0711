//! One worker's links: opens them, follows their sockets and keeps their deadlines.

use std::collections::BTreeSet;
use std::io::{self, ErrorKind};

use super::link::Link;
use crate::clock::{self, NEVER, Nanos};
use crate::config::settings::Settings;
use crate::config::target::Endpoint;
use crate::engine::dialer::{Dialer, Route};
use crate::net::{Event, Poller, Received, Transport};
use crate::results::counters::Counter;
use crate::results::figures::Figures;

/// The token of a descriptor that only wakes the worker.
pub const WAKE: u64 = u64::MAX;

const READ_SIZE: usize = 16 * 1024;

/// What became of a link. `T` is whatever its owner keeps with it.
pub enum Change<T> {
    /// The link at this place is ready. Its deadline stands unless it is kept.
    Established(usize),
    /// An established link ended, with the error if there was one.
    Closed(Link, T, Option<io::Error>),
    /// It was never established.
    Failed(T, Failure),
    /// Its deadline passed.
    Expired(Link, T),
}

pub struct Failure {
    pub counter: Counter,
    pub error: io::Error,
}

impl Failure {
    pub fn record(&self, figures: &mut Figures) {
        figures.counters[self.counter] += 1;
        figures.note_error(&self.error.to_string());
    }
}

struct Entry<T> {
    link: Link,
    route: Route,
    deadline: Nanos,
    note: T,
}

pub struct Links<'a, T> {
    endpoints: &'a [Endpoint],
    poller: &'a Poller,
    dialer: Dialer,
    /// How long a link may last without being kept.
    timeout: Nanos,
    entries: Vec<Option<Entry<T>>>,
    vacant: Vec<usize>,
    deadlines: BTreeSet<(Nanos, usize)>,
    buffer: Vec<u8>,
}

impl<'a, T> Links<'a, T> {
    pub fn new(
        settings: &'a Settings,
        poller: &'a Poller,
        worker: usize,
        most: usize,
        timeout: Nanos,
    ) -> Self {
        let endpoints = super::endpoints(settings);
        Self {
            endpoints,
            poller,
            dialer: Dialer::new(endpoints, most, worker),
            timeout,
            entries: Vec::with_capacity(most),
            vacant: Vec::new(),
            deadlines: BTreeSet::new(),
            buffer: vec![0; READ_SIZE],
        }
    }

    pub fn count(&self) -> usize {
        self.entries.len() - self.vacant.len()
    }

    /// When the pause that follows a failure ends, if one is under way.
    pub fn paused_until(&self, now: Nanos) -> Option<Nanos> {
        Some(self.dialer.resumes(now)).filter(|&time| time < NEVER)
    }

    /// Starts a link. Returns its failure, if that is known at once.
    pub fn open(&mut self, now: Nanos, note: T) -> Option<Change<T>> {
        let place = self.vacant.last().copied().unwrap_or(self.entries.len());
        let route = self.dialer.dial();
        let link = match self.connect(route, place, now) {
            Ok(link) => link,
            Err(error) => {
                self.dialer.hang_up(route);
                return self.fail(route, note, error);
            }
        };
        if self.vacant.pop().is_none() {
            self.entries.push(None);
        }
        let deadline = now + self.timeout;
        self.entries[place] = Some(Entry {
            link,
            route,
            deadline,
            note,
        });
        self.deadlines.insert((deadline, place));
        None
    }

    fn connect(&mut self, route: Route, place: usize, now: Nanos) -> io::Result<Link> {
        let endpoint = &self.endpoints[route.endpoint];
        let address = &endpoint.addresses[route.address];
        let link = Link::new(
            Transport::connect_from(&endpoint.sources, address, false)?,
            now,
        )?;
        self.poller.watch(link.transport.fd(), place as u64)?;
        Ok(link)
    }

    /// A name's next address is tried before anything counts as a failure.
    fn fail(&mut self, route: Route, note: T, error: io::Error) -> Option<Change<T>> {
        let now = clock::now();
        match self.dialer.failed(route, &error, now) {
            Some(counter) => Some(Change::Failed(note, Failure { counter, error })),
            None => self.open(now, note),
        }
    }

    pub fn service(&mut self, event: Event) -> Option<Change<T>> {
        let place = event.token() as usize;
        let Entry { link, route, .. } = self.entries.get_mut(place)?.as_mut()?;
        let was_established = link.established.is_some();
        let outcome = link.advance(event, &self.endpoints[route.endpoint], &mut self.buffer);
        if link.is_connected() {
            self.dialer.accepted(*route);
        }
        let is_new = !was_established && link.established.is_some();
        // One read an event, so that a server that never stops sending cannot hold the worker.
        let outcome = outcome.and_then(|received| {
            let ended = received == Received::End;
            if received == Received::Part || (ended && is_new) {
                self.poller.remind(link.transport.fd(), event.token())?;
            }
            Ok(ended)
        });
        let error = match outcome {
            Ok(_) if is_new => {
                self.dialer.replied();
                return Some(Change::Established(place));
            }
            Ok(false) => return None,
            Ok(true) => None,
            Err(error) => Some(error),
        };
        let Entry {
            link, route, note, ..
        } = self.remove(place)?;
        if was_established {
            return Some(Change::Closed(link, note, error));
        }
        let cause = "the server closed the connection during the handshake";
        let error = error.unwrap_or_else(|| io::Error::new(ErrorKind::UnexpectedEof, cause));
        self.fail(route, note, error)
    }

    pub fn get(&mut self, place: usize) -> Option<&mut Link> {
        Some(&mut self.entries[place].as_mut()?.link)
    }

    /// Lifts a link's deadline.
    pub fn keep(&mut self, place: usize) {
        if let Some(entry) = &self.entries[place] {
            self.deadlines.remove(&(entry.deadline, place));
        }
    }

    pub fn next_deadline(&self) -> Nanos {
        self.deadlines.first().map_or(NEVER, |first| first.0)
    }

    /// Closes one link whose deadline has passed.
    pub fn expire(&mut self, now: Nanos) -> Option<Change<T>> {
        let &(_, place) = self.deadlines.first().filter(|first| first.0 <= now)?;
        let Entry { link, note, .. } = self.remove(place)?;
        Some(Change::Expired(link, note))
    }

    fn remove(&mut self, place: usize) -> Option<Entry<T>> {
        self.keep(place);
        let entry = self.entries[place].take()?;
        self.vacant.push(place);
        self.dialer.hang_up(entry.route);
        Some(entry)
    }
}
