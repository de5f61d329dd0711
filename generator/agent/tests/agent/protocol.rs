use std::collections::HashSet;
use std::fs;
use std::net::TcpListener;

use serde_json::json;

use crate::support::*;

#[test]
fn hello_comes_first_and_describes_the_host() {
    let dir = scratch();
    let mut agent = Agent::before_hello(&dir);
    assert_eq!(agent.refused("host_sample", json!({})), "hello_required");
    assert_eq!(
        agent.refused("hello", json!({"protocol": 2, "new": 1})),
        "unsupported_protocol"
    );
    let hello = agent.ok("hello", json!({"protocol": 1, "epoch": 1}));
    assert_eq!(
        hello["dir"],
        dir.path().canonicalize().unwrap().to_str().unwrap()
    );
    assert_eq!(hello["env"]["PATH"], std::env::var("PATH").unwrap());
    assert!(hello["memory_bytes"].as_u64().unwrap() > 100 << 20);

    let sample = agent.ok("host_sample", json!({}));
    let cpu = &sample["cpus"][0];
    assert!(cpu["total_ticks"].as_u64().unwrap() > cpu["idle_ticks"].as_u64().unwrap());
}

#[test]
fn a_bad_line_gets_an_error_and_the_next_is_served() {
    let dir = scratch();
    let mut agent = Agent::start(&dir, 1);
    let long = format!(
        r#"{{"id": 77, "op": "write", "data": "{}"}}"#,
        "A".repeat(9 << 20)
    );
    let deep = format!(r#"{{"id": 78, "op": {}"#, "[".repeat(100_000));
    for (line, id, code, says) in [
        (&b"\xff nonsense"[..], None, "bad_request", "JSON object"),
        (br#"{"op": "release"}"#, None, "bad_request", "`id`"),
        (
            br#"{"id": 75, "op": "dance"}"#,
            Some(75),
            "bad_request",
            "dance",
        ),
        (
            br#"{"id": 76, "op": "wait", "name": "p"}"#,
            Some(76),
            "bad_request",
            "timeout_ms",
        ),
        (long.as_bytes(), Some(77), "too_large", "8388608"),
        (deep.as_bytes(), Some(78), "bad_request", "recursion"),
    ] {
        agent.send_line(line);
        let error = agent.reply(id)["error"].clone();
        assert_eq!(error["code"], code);
        assert!(error["message"].as_str().unwrap().contains(says), "{error}");
    }
    agent.ok("release", json!({}));
}

#[test]
fn waits_hold_up_nothing_until_the_limit() {
    let dir = scratch();
    let mut agent = Agent::start(&dir, 1);
    agent.spawn("p", "sleep 100", json!({"deadline_ms": u64::MAX}));
    let wait = json!({"name": "p", "timeout_ms": u64::MAX});
    agent.send("wait", wait.clone());
    agent.ok("host_sample", json!({}));
    for _ in 0..300 {
        agent.send("wait", wait.clone());
    }
    assert_eq!(agent.refused("host_sample", json!({})), "busy");
    assert!(agent.hang_up());
}

#[test]
fn a_write_sent_just_before_hanging_up_is_finished() {
    let dir = scratch();
    let mut agent = Agent::start(&dir, 1);
    agent.send(
        "write",
        json!({"path": "f", "data": "AAAA".repeat(500_000)}),
    );
    agent.hang_up();
    assert_eq!(dir.path().join("f").metadata().unwrap().len(), 1_500_000);
}

#[test]
fn free_ports_are_distinct_bindable_and_not_ephemeral() {
    let dir = scratch();
    let mut agent = Agent::start(&dir, 1);
    let reply = agent.ok("free_ports", json!({"count": 300}));
    let ports: HashSet<u16> = serde_json::from_value(reply["ports"].clone()).unwrap();
    assert_eq!(ports.len(), 300);
    let range = fs::read_to_string("/proc/sys/net/ipv4/ip_local_port_range").unwrap();
    let range: Vec<u16> = range.split_whitespace().flat_map(str::parse).collect();
    if range[1] - range[0] < 60_000 {
        assert!(
            ports
                .iter()
                .all(|port| !(range[0]..=range[1]).contains(port))
        );
    }
    TcpListener::bind(("127.0.0.1", *ports.iter().next().unwrap())).unwrap();
    assert_eq!(
        agent.refused("free_ports", json!({"count": 1001})),
        "too_large"
    );
}
