//! The test server finds the same requests in any bytes, however they are split.
#![no_main]

use std::time::Instant;

use tailwatch_test_server::http1::Http1;
use tailwatch_test_server::responder::Responder;

fn requests_in<'a>(pieces: impl Iterator<Item = &'a [u8]>) -> u64 {
    let (mut session, mut responder) = (Http1::default(), Responder::with_defaults());
    let (mut unread, now) = (Vec::new(), Instant::now());
    for piece in pieces {
        unread.extend(piece);
        let mut input = &unread[..];
        session.receive(&mut input, &mut responder, now);
        unread = input.to_vec();
    }
    session.produce(&mut Vec::new(), now);
    responder.counts.http1_requests.get()
}

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let Some((size, bytes)) = input.split_first() else {
        return;
    };
    let whole = requests_in([bytes].into_iter());
    assert_eq!(whole, requests_in(bytes.chunks(usize::from(size % 16) + 1)));
});
