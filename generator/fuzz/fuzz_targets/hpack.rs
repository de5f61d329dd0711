//! No run of header blocks makes the decoder panic.
#![no_main]

use tailwatch_load::protocols::fields::BlockDecoder;
use tailwatch_load::protocols::http2::hpack::Decoder;

libfuzzer_sys::fuzz_target!(|blocks: Vec<&[u8]>| {
    let mut decoder = Decoder::new(Some("x"));
    let _ = blocks
        .iter()
        .try_for_each(|block| decoder.decode_each(block, |_, _| {}).map(drop));
});
