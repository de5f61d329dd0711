use std::fs;
use std::path::Path;

use serde_json::{Value, json};

use crate::support::*;

fn clean(dir: &Path) -> bool {
    binary()
        .args(["clean", "--dir"])
        .arg(dir)
        .output()
        .unwrap()
        .status
        .success()
}

#[test]
fn an_older_epoch_is_refused_and_an_equal_one_shares() {
    let dir = scratch();
    let mut first = Agent::start(&dir, 5);
    first.spawn("p", "sleep 100", json!({}));
    let hello = json!({"protocol": 1, "epoch": 4});
    assert_eq!(
        Agent::before_hello(&dir).refused("hello", hello),
        "stale_epoch"
    );
    drop(Agent::start(&dir, 5));
    assert_eq!(
        first.ok("wait", json!({"name": "p", "timeout_ms": 0}))["state"],
        "running"
    );
}

#[test]
fn a_newer_epoch_takes_over_even_from_a_frozen_agent() {
    let dir = scratch();
    let mut old = Agent::start(&dir, 1);
    old.spawn("target", "echo $$; exec sleep 100", json!({}));
    old.spawn(
        "build",
        "echo $$; exec sleep 100",
        json!({"detached": true}),
    );
    let (target, build) = (line_in(&dir, "target.log"), line_in(&dir, "build.log"));
    let waiting = old.send("wait", json!({"name": "target", "timeout_ms": PATIENCE_MS}));

    signal(old.process.id(), libc::SIGSTOP);
    let mut new = Agent::start(&dir, 2);
    let alive = (is_alive(&target), is_alive(&build));
    signal(old.process.id(), libc::SIGCONT);
    assert_eq!(alive, (false, true));
    assert_eq!(old.reply(waiting)["error"]["code"], "stale_epoch");
    assert_eq!(
        old.refused("stop", json!({"name": "build", "grace_ms": 0})),
        "stale_epoch"
    );

    new.spawn("target", "sleep 100", json!({}));
    old.hang_up();
    assert_eq!(
        new.ok("wait", json!({"name": "target", "timeout_ms": 0}))["state"],
        "running"
    );
    let stopped = new.ok("stop", json!({"name": "build", "grace_ms": PATIENCE_MS}));
    assert_eq!(stopped, exited(None, Some(15), false));
}

#[test]
fn a_detached_process_outlives_a_killed_agent() {
    let dir = scratch();
    let mut first = Agent::start(&dir, 1);
    first.spawn(
        "build",
        "until [ -e go ]; do sleep 0.01; done; exit 4",
        json!({"detached": true}),
    );
    first.process.kill().unwrap();
    let mut second = Agent::start(&dir, 2);
    second.ok("write", json!({"path": "go", "data": ""}));
    assert_eq!(second.wait("build"), exited(Some(4), None, false));
}

#[test]
fn a_reused_pid_is_never_signalled() {
    let dir = scratch();
    let mut agent = Agent::start(&dir, 1);
    agent.spawn("p", "sleep 100", json!({}));
    let records = dir.path().join(".tailwatch-agent/processes");
    let mut record: Value =
        serde_json::from_slice(&fs::read(records.join("p.record")).unwrap()).unwrap();
    record["supervisor"]["start_ticks"] = json!(1);
    fs::write(records.join("former.record"), record.to_string()).unwrap();
    assert_eq!(
        agent.ok("stop", json!({"name": "former", "grace_ms": 0}))["state"],
        "exited"
    );
    assert_eq!(
        agent.ok("wait", json!({"name": "p", "timeout_ms": 50}))["state"],
        "running"
    );
}

#[test]
fn clean_stops_everything_and_removes_the_directory() {
    let dir = scratch();
    let mut agent = Agent::start(&dir, 1);
    agent.spawn(
        "build",
        &format!("{ESCAPE}; sleep 100"),
        json!({"detached": true}),
    );
    let escaped = line_in(&dir, "escaped");
    assert!(clean(dir.path()));
    assert!(!is_alive(&escaped) && !dir.path().exists());
    assert_eq!(
        agent.refused("spawn", spawn_request("p", "true", json!({}))),
        "stale_epoch"
    );
    assert!(clean(dir.path()));
}

#[test]
fn clean_leaves_other_directories_alone() {
    let dir = scratch();
    let file = dir.path().join("precious");
    fs::write(&file, "").unwrap();
    assert!(!clean(dir.path()));
    fs::remove_file(file).unwrap();
    assert!(clean(dir.path()));
    assert!(!dir.path().exists());
}
