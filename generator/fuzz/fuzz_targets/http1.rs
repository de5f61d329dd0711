//! Any bytes end the request exactly once, and in the same way however they are split.

#![no_main]

#[allow(dead_code)]
#[path = "../../load/tests/support/mod.rs"]
mod support;

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let Some((&choice, bytes)) = input.split_first() else {
        return;
    };
    let method = if choice > 240 { "HEAD" } else { "GET" };
    let whole = support::play_http1(method, [bytes].into_iter());
    let split = support::play_http1(method, bytes.chunks(usize::from(choice % 16) + 1));
    assert_eq!(whole.0, split.0);
});
