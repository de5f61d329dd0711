use std::io::{BufRead, BufReader, Write};
use std::process::Stdio;

use serde_json::json;

use crate::support::*;

#[test]
fn a_silent_caller_loses_its_attached_processes() {
    let dir = scratch();
    let mut agent = binary()
        .args(["serve", "--silence-ms=1500", "--dir"])
        .arg(dir.path())
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    let mut input = agent.stdin.take().unwrap();
    let mut replies = BufReader::new(agent.stdout.take().unwrap()).lines();
    let hello = json!({"id": 1, "op": "hello", "protocol": 1, "epoch": 1});
    let script = "echo $$ > pid; exec sleep 100";
    let spawn = spawn_request("target", script, json!({"id": 2, "op": "spawn"}));
    writeln!(input, "{hello}\n{spawn}").unwrap();
    replies.nth(1).unwrap().unwrap();
    let pid = line_in(&dir, "pid");

    for _ in 0..40 {
        writeln!(input).unwrap();
        std::thread::sleep(std::time::Duration::from_millis(50));
    }
    assert!(is_alive(&pid), "empty lines should keep it going");
    eventually("the end of the target", || !is_alive(&pid));
    assert!(agent.wait().unwrap().success());
}

#[test]
fn daemons_are_left_only_by_a_command_that_succeeded() {
    for (exit, survives) in [(0, true), (1, false)] {
        let dir = scratch();
        let status = binary()
            .args(["supervise", "--leave-daemons", "--", "sh", "-c"])
            .arg(format!("{ESCAPE}; exit {exit}"))
            .current_dir(dir.path())
            .status()
            .unwrap();
        assert_eq!(status.code(), Some(exit));
        let pid = line_in(&dir, "escaped");
        assert_eq!(is_alive(&pid), survives);
        if survives {
            signal(pid, libc::SIGKILL);
        }
    }
}

#[test]
fn a_clock_is_compared_once_and_within_its_stated_error() {
    let dir = scratch();
    let mut agent = Agent::start(&dir, 1);
    let ports = agent.ok("free_ports", json!({"count": 1}));
    let place = json!({"host": "127.0.0.1", "port": ports["ports"][0]});
    agent.ok("clock_listen", place.clone());
    let reading = agent.ok("clock_compare", place.clone());
    let number = |key: &str| reading[key].as_i64().unwrap();
    assert!(number("offset_ns").abs() <= number("round_trip_ns") / 2 + 1);
    assert_eq!(agent.refused("clock_compare", place), "io");
}

#[test]
fn a_limit_that_cannot_be_applied_keeps_the_command_from_running() {
    let dir = scratch();
    let mut agent = Agent::start(&dir, 1);
    agent.spawn("far", "touch ran", json!({"memory_node": 999}));
    let status = agent.wait("far");
    assert!(status["refused"].as_str().unwrap().contains("node 999"));
    assert!(!dir.path().join("ran").exists());
}
