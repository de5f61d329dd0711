use std::collections::BTreeMap;
use std::time::Duration;

use fastrand::Rng;
use httlib_hpack::Encoder;

use super::*;

/// A connection, and a client that sends to it in random pieces.
struct Bench {
    session: Http2,
    responder: Responder,
    encoder: Encoder<'static>,
    random: Rng,
    now: Instant,
    unread: Vec<u8>,
    outgoing: Vec<u8>,
}

impl Bench {
    fn new(seed: u64) -> Self {
        Self {
            session: Http2::new(&mut Vec::new()),
            responder: Responder::with_defaults(),
            encoder: Encoder::default(),
            random: Rng::with_seed(seed),
            now: Instant::now(),
            unread: Vec::new(),
            outgoing: Vec::new(),
        }
    }

    /// Encodes a request in any of the ways that the protocol allows.
    fn request(&mut self, id: u32, headers: &[(&str, String)], ends_stream: bool) {
        let mut block = Vec::new();
        for (name, value) in [(":method", "GET".to_owned())].iter().chain(headers) {
            let field = (
                name.as_bytes().to_vec(),
                value.as_bytes().to_vec(),
                self.random.u8(..32),
            );
            self.encoder.encode(field, &mut block).unwrap();
        }
        let flags = if ends_stream { END_STREAM } else { 0 };
        if self.random.bool() {
            return write_block(&mut self.outgoing, id, &block, ends_stream);
        }
        let (first, second) = block.split_at(self.random.usize(..=block.len()));
        let padded = [&[2, 0, 0, 0, 0, 16], first, &[0, 0]].concat();
        write(
            &mut self.outgoing,
            HEADERS,
            flags | PADDED | HAS_PRIORITY,
            id,
            &padded,
        );
        write(&mut self.outgoing, CONTINUATION, END_HEADERS, id, second);
    }

    /// Delivers what was queued, and returns each frame of the answer: kind, flags, stream,
    /// payload.
    fn exchange(&mut self) -> Vec<(u8, u8, u32, Vec<u8>)> {
        let (mut answer, outgoing) = (Vec::new(), std::mem::take(&mut self.outgoing));
        let mut pieces = outgoing.chunks(1 << self.random.u32(..14));
        loop {
            let piece = pieces.next();
            self.unread.extend(piece.unwrap_or_default());
            let (mut input, mut output) = (&self.unread[..], Vec::new());
            self.session
                .receive(&mut input, &mut output, &mut self.responder, self.now);
            self.unread = input.to_vec();
            if piece.is_none() {
                self.session.produce(&mut output, self.now);
            }
            if piece.is_none() && output.is_empty() {
                break;
            }
            answer.extend(output);
        }
        let (mut rest, mut frames) = (&answer[..], Vec::new());
        while let Some(frame) = Frame::take(&mut rest).unwrap() {
            frames.push((
                frame.header.kind,
                frame.header.flags,
                frame.header.stream,
                frame.payload.to_vec(),
            ));
        }
        assert!(rest.is_empty());
        frames
    }

    fn set_initial_window(&mut self, size: i64) {
        let payload = [&[0, 4][..], &(size as u32).to_be_bytes()].concat();
        write(&mut self.outgoing, SETTINGS, 0, 0, &payload);
    }

    fn goaway_code(&mut self) -> Option<u32> {
        let frames = self.exchange();
        frames
            .last()
            .filter(|frame| frame.0 == GOAWAY)
            .and_then(|frame| read_u31(&frame.3[4..]))
    }
}

#[test]
fn bodies_use_all_of_the_windows_and_no_more() {
    for seed in 0..150 {
        let (mut bench, mut random) = (Bench::new(seed), Rng::with_seed(!seed));
        let (mut window, mut initial, mut next_id) = (DEFAULT_WINDOW, DEFAULT_WINDOW, 1);
        // For each open stream, its window and the bytes that it is owed.
        let mut open = BTreeMap::<u32, (i64, i64)>::new();
        for _ in 0..60 {
            let amount = random.i64(1..100_000) >> random.u32(..3) | 1;
            match (random.u8(..8), random.choice(open.keys().copied())) {
                (0..2, _) => {
                    // Few sizes, so that blocks repeat and table entries are reused.
                    let size = random.choice([1, 100, 16_384, 70_000]).unwrap();
                    bench.request(next_id, &[("x-test-body-size", size.to_string())], true);
                    open.insert(next_id, (initial, size));
                    next_id += 2;
                }
                (2, _) => {
                    bench.set_initial_window(amount / 4);
                    open.values_mut()
                        .for_each(|stream| stream.0 += amount / 4 - initial);
                    initial = amount / 4;
                }
                (3, Some(id)) => {
                    write(&mut bench.outgoing, RST_STREAM, 0, id, &[0, 0, 0, 8]);
                    open.remove(&id);
                }
                (4..6, Some(id)) => {
                    write_window_update(&mut bench.outgoing, id, amount as usize);
                    open.get_mut(&id).unwrap().0 += amount;
                }
                _ => {
                    write_window_update(&mut bench.outgoing, 0, amount as usize);
                    window += amount;
                }
            }
            for (kind, flags, id, payload) in bench.exchange() {
                assert!(matches!(kind, DATA | HEADERS | SETTINGS), "seed {seed}");
                if kind == DATA {
                    let (stream, length) = (open.get_mut(&id).unwrap(), payload.len() as i64);
                    (window, *stream) = (window - length, (stream.0 - length, stream.1 - length));
                    assert!(window >= 0 && stream.0 >= 0, "seed {seed}");
                    assert_eq!(flags == END_STREAM, stream.1 == 0, "seed {seed}");
                    open.retain(|_, stream| stream.1 != 0);
                }
            }
            assert!(
                window == 0 || open.values().all(|stream| stream.0 <= 0),
                "seed {seed}"
            );
        }
    }
}

#[test]
fn damaged_input_gets_well_formed_frames_and_nothing_after_goaway() {
    for seed in 0..4000 {
        let mut bench = Bench::new(seed);
        bench.set_initial_window(5);
        for id in [1, 3, 5] {
            bench.request(
                id,
                &[("x-test-status", "503".into()), ("other", "value".into())],
                id != 3,
            );
        }
        write(
            &mut bench.outgoing,
            DATA,
            END_STREAM | PADDED,
            3,
            b"\x01body\0",
        );
        write_window_update(&mut bench.outgoing, 1, 5);
        for _ in 0..bench.random.usize(1..5) {
            let at = bench.random.usize(..bench.outgoing.len());
            bench.outgoing[at] = bench.random.u8(..) >> bench.random.u32(..6);
        }
        let frames = bench.exchange();
        let goaway = frames.iter().position(|frame| frame.0 == GOAWAY);
        assert!(
            goaway.is_none_or(|at| at + 1 == frames.len() && bench.session.is_finished()),
            "seed {seed}"
        );
    }
}

#[test]
fn a_random_header_block_is_answered_or_refused() {
    for seed in 0..10_000 {
        let mut bench = Bench::new(seed);
        let random = &mut bench.random;
        let mut block = vec![0x82];
        block.extend(
            (0..random.usize(..12)).map(|_| random.u8(..) & random.choice([0xff, 0xc3]).unwrap()),
        );
        write_block(&mut bench.outgoing, 1, &block, true);
        let kinds: Vec<_> = bench.exchange().iter().map(|frame| frame.0).collect();
        assert!(kinds == [HEADERS, DATA] || kinds == [GOAWAY], "seed {seed}");
    }
}

#[test]
fn a_delay_holds_back_only_its_own_stream_and_trailers_end_a_request() {
    let mut bench = Bench::new(0);
    bench.request(1, &[("x-test-delay", "150us".into())], true);
    bench.request(3, &[], false);
    write_block(&mut bench.outgoing, 3, b"\0\x01a\x01b", true);
    let mut streams_after = |microseconds| {
        bench.now += Duration::from_micros(microseconds);
        bench
            .exchange()
            .iter()
            .map(|frame| frame.2)
            .collect::<Vec<_>>()
    };
    assert_eq!(
        [streams_after(0), streams_after(149), streams_after(1)],
        [vec![3, 3], vec![], vec![1, 1]]
    );
}

#[test]
fn streams_beyond_the_limit_are_refused() {
    let mut bench = Bench::new(0);
    for index in 0..=MAX_REQUESTS_IN_FLIGHT as u32 {
        bench.request(2 * index + 1, &[], false);
    }
    assert_eq!(
        bench.exchange(),
        [(
            RST_STREAM,
            0,
            2049,
            vec![0, 0, 0, ErrorCode::RefusedStream as u8]
        )]
    );
}

#[test]
fn endless_headers_end_the_connection() {
    let too_long = vec![0x82; MAX_HEAD_BYTES + 1];
    for block in [&too_long[..], &too_long[..257]] {
        let mut bench = Bench::new(0);
        write_block(&mut bench.outgoing, 1, block, true);
        assert_eq!(bench.goaway_code(), Some(ErrorCode::EnhanceYourCalm as u32));
    }
}

#[test]
fn a_window_cannot_overflow() {
    let mut bench = Bench::new(0);
    write_window_update(&mut bench.outgoing, 0, i32::MAX as usize);
    assert_eq!(bench.goaway_code(), Some(ErrorCode::FlowControl as u32));
}
