//! Drives a protocol session with scripted bytes. The fuzz targets use this too.

use tailwatch_load::protocol::{Ending, Flight, Message, Outcome, Session, http1, http2};

/// How each request ended, in the order of sending, and the violation that was found, if any.
pub type Verdict = (Vec<Ending>, Option<&'static str>);

pub fn message<'a>(method: &'a str, body: &'a [u8]) -> Message<'a> {
    let (scheme, authority, path) = ("http", "example.test", "/");
    Message {
        method,
        scheme,
        authority,
        path,
        headers: &[],
        body,
        latency_header: Some("x-took"),
    }
}

pub fn play_http1<'a>(method: &str, pieces: impl Iterator<Item = &'a [u8]>) -> Verdict {
    let request = http1::Request::encode(&message(method, b""));
    play(&mut http1::Session::new(&request, u64::MAX), 1, pieces)
}

pub fn play_http2<'a>(
    body: &[u8],
    requests: u64,
    pieces: impl Iterator<Item = &'a [u8]>,
) -> Verdict {
    let request = http2::Request::encode(&message("GET", body));
    play(
        &mut http2::Session::new(&request, u64::MAX, 100),
        requests,
        pieces,
    )
}

/// Sends the requests, plays the pieces and closes. Checks that each request ends exactly once.
fn play<'a>(
    session: &mut dyn Session,
    requests: u64,
    mut pieces: impl Iterator<Item = &'a [u8]>,
) -> Verdict {
    let mut outcomes: Vec<Outcome> = Vec::new();
    (0..requests).for_each(|due| {
        session.send(Flight {
            due,
            ..Flight::default()
        })
    });
    let played = pieces.try_for_each(|piece| {
        let length = session.output().len();
        session.wrote(length);
        session.receive(piece, 1, &mut outcomes)
    });
    if played.is_ok() {
        session.end_of_input(1, &mut outcomes);
    }
    session.abandon(u64::MAX, Ending::Unfinished, 1, &mut outcomes);
    outcomes.sort_by_key(|outcome| outcome.flight.due);
    assert!(
        outcomes
            .iter()
            .map(|outcome| outcome.flight.due)
            .eq(0..requests)
    );
    (
        outcomes.iter().map(|outcome| outcome.ending).collect(),
        played.err(),
    )
}
