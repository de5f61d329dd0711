use std::time::Duration;

use fastrand::Rng;

use super::*;

/// Feeds `bytes` in random pieces. Returns the output, and the count of body bytes.
fn exchange(bytes: &[u8], random: &mut Rng) -> (String, u64) {
    let (mut session, mut responder) = (Http1::default(), Responder::with_defaults());
    let (mut pending, mut output, now) = (Vec::new(), Vec::new(), Instant::now());
    let largest_piece = 1 << random.u32(..12);
    let mut rest = bytes;
    while !rest.is_empty() {
        pending.extend(
            rest.split_off(..random.usize(1..=largest_piece).min(rest.len()))
                .unwrap(),
        );
        let mut input = &pending[..];
        session.receive(&mut input, &mut responder, now);
        pending = input.to_vec();
        session.produce(&mut output, now);
    }
    (
        String::from_utf8(output).unwrap(),
        responder.counts.request_body_bytes.get(),
    )
}

/// Pipelined requests, the responses that they must get, and the size of their bodies.
fn conversation(random: &mut Rng) -> (Vec<u8>, String, u64) {
    let (mut requests, mut responses, mut body_bytes) = (String::new(), String::new(), 0);
    for _ in 0..random.usize(1..6) {
        let method = random.choice(["GET", "HEAD", "POST"]).unwrap();
        let size = random.usize(..40);
        requests += &format!("{method} / HTTP/1.1\r\nX-Test-Body-Size: {size}\r\n");
        // Bodies look like the protocol, to catch a parser that reads them as it.
        let pieces: Vec<_> = (0..random.usize(..4))
            .map(|_| "0\r\n\r\nGET / HTTP/1.1\r\n\r\n".repeat(3)[..random.usize(1..60)].to_owned())
            .collect();
        body_bytes += pieces.concat().len() as u64;
        if random.bool() {
            requests += &format!(
                "content-length: {}\r\n\r\n{}",
                pieces.concat().len(),
                pieces.concat()
            );
        } else {
            requests += "Transfer-Encoding: gzip, Chunked\r\n\r\n";
            for piece in pieces {
                let extension = random.choice(["", ";a=b"]).unwrap();
                requests += &format!("{:x}{extension}\r\n{piece}\r\n", piece.len());
            }
            requests += random
                .choice(["0\r\n\r\n", "0\r\nTrailer: yes\r\n\r\n"])
                .unwrap();
        }
        responses += &format!(
            "HTTP/1.1 200 OK\r\ncontent-type: text/plain\r\ncontent-length: {size}\r\n\r\n"
        );
        responses += &"a".repeat(if method == "HEAD" { 0 } else { size });
    }
    (requests.into_bytes(), responses, body_bytes)
}

#[test]
fn requests_are_answered_however_they_are_cut() {
    for seed in 0..2000 {
        let random = &mut Rng::with_seed(seed);
        let (requests, responses, body_bytes) = conversation(random);
        assert_eq!(
            exchange(&requests, random),
            (responses, body_bytes),
            "seed {seed}"
        );
    }
}

#[test]
fn damaged_requests_get_the_same_answer_however_they_are_cut() {
    for seed in 0..2000 {
        let random = &mut Rng::with_seed(seed);
        let (mut requests, ..) = conversation(random);
        for _ in 0..random.usize(1..4) {
            let at = random.usize(..requests.len());
            requests[at] = *random.choice(b"\r\n:0f-; \0\xff").unwrap();
        }
        assert_eq!(
            exchange(&requests, random),
            exchange(&requests, random),
            "seed {seed}"
        );
    }
}

#[test]
fn ambiguous_framing_ends_the_connection() {
    for headers in [
        "content-length: 1\r\ncontent-length: 2",
        "content-length: +1",
        "content-length: 99999999999999999999",
        "content-length: 1\r\ntransfer-encoding: chunked",
        "transfer-encoding: chunked, gzip",
    ] {
        let requests = format!("POST / HTTP/1.1\r\n{headers}\r\n\r\nGET / HTTP/1.1\r\n\r\n");
        let (output, _) = exchange(requests.as_bytes(), &mut Rng::with_seed(0));
        assert!(
            output.starts_with("HTTP/1.1 400") && !output.contains("200 OK"),
            "{headers}"
        );
    }
}

#[test]
fn pipelined_delays_overlap_and_keep_their_order() {
    let (mut session, start, mut output) = (Http1::default(), Instant::now(), Vec::new());
    let requests = b"GET / HTTP/1.1\r\nx-test-delay: 150us\r\nx-test-status: 201\r\n\r\n\
                     GET / HTTP/1.1\r\nx-test-delay: 100us\r\nx-test-status: 202\r\n\r\n";
    session.receive(&mut &requests[..], &mut Responder::with_defaults(), start);
    assert_eq!(session.next_due(), Some(start + Duration::from_micros(150)));
    session.produce(&mut output, start + Duration::from_micros(149));
    assert_eq!(output, b"");
    session.produce(&mut output, start + Duration::from_micros(150));
    let output = String::from_utf8(output).unwrap();
    assert!(output.starts_with("HTTP/1.1 201") && output.contains("HTTP/1.1 202"));
}
