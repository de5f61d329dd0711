//! The test server finds the same requests in any frames, however they are split.
#![no_main]

use std::time::Instant;

use tailwatch_test_server::http2::Http2;
use tailwatch_test_server::responder::Responder;

fn requests_in<'a>(pieces: impl Iterator<Item = &'a [u8]>) -> u64 {
    let (mut session, mut responder) = (Http2::new(&mut Vec::new()), Responder::with_defaults());
    let (mut unread, now) = (Vec::new(), Instant::now());
    for piece in pieces {
        unread.extend(piece);
        let mut input = &unread[..];
        session.receive(&mut input, &mut Vec::new(), &mut responder, now);
        unread = input.to_vec();
    }
    session.produce(&mut Vec::new(), now);
    responder.counts.http2_requests.get()
}

libfuzzer_sys::fuzz_target!(|input: (u8, Vec<(u8, u8, u8, &[u8])>, &[u8])| {
    // Well-formed frame headers get the fuzzer past the framing; the tail is left raw.
    let (size, frames, tail) = input;
    let mut bytes = vec![0, 0, 0, 4, 0, 0, 0, 0, 0];
    for (kind, flags, stream, payload) in frames {
        bytes.extend(&(payload.len() as u32).to_be_bytes()[1..]);
        bytes.extend([kind % 11, flags, 0, 0, 0, stream % 8]);
        bytes.extend(payload);
    }
    bytes.extend(tail);
    let whole = requests_in([&bytes[..]].into_iter());
    assert_eq!(whole, requests_in(bytes.chunks(usize::from(size % 16) + 1)));
});
