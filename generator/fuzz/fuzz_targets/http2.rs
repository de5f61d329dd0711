//! Any frames end each request exactly once, and in the same way however they are split.

#![no_main]

#[allow(dead_code)]
#[path = "../../load/tests/support/mod.rs"]
mod support;

libfuzzer_sys::fuzz_target!(|input: (u8, Vec<(u8, u8, u8, &[u8])>, &[u8])| {
    // Well-formed frame headers get the fuzzer past the framing; the tail is left raw.
    let (choice, frames, tail) = input;
    let mut bytes = vec![0, 0, 0, 4, 0, 0, 0, 0, 0];
    for (kind, flags, stream, payload) in frames {
        bytes.extend(&(payload.len() as u32).to_be_bytes()[1..]);
        bytes.extend([kind % 11, flags, 0, 0, 0, stream % 8]);
        bytes.extend(payload);
    }
    bytes.extend(tail);
    let body: &[u8] = if choice > 200 { &[0; 30_000] } else { &[] };
    let whole = support::play_http2(body, 3, [&bytes[..]].into_iter());
    let split = support::play_http2(body, 3, bytes.chunks(usize::from(choice % 16) + 1));
    assert_eq!(whole, split);
});
