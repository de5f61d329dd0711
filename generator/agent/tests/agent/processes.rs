use std::os::unix::fs::MetadataExt;
use std::time::{SystemTime, UNIX_EPOCH};

use serde_json::{Value, json};

use crate::support::*;

#[test]
fn a_process_gets_exactly_what_was_asked() {
    let dir = scratch();
    let mut agent = Agent::before_hello(&dir);
    let hello = agent.ok("hello", json!({"protocol": 1, "epoch": 0}));
    let cpu = &hello["cpus"].as_array().unwrap().last().unwrap()["id"];

    let env = json!({"A": "b c\n$d"});
    agent.spawn("env", "", json!({"argv": ["/usr/bin/env"], "env": env}));
    assert_eq!(agent.wait("env"), exited(Some(0), None, false));
    assert_eq!(agent.read("env.log", json!({})), "A=b c\n$d\n");

    let script = "pwd; grep Cpus_allowed_list /proc/self/status >&2; exit 3";
    agent.spawn(
        "a/b",
        script,
        json!({"cwd": "/usr", "cpus": [cpu], "stderr": "errors"}),
    );
    assert_eq!(agent.wait("a/b"), exited(Some(3), None, false));
    assert_eq!(agent.read("a/b.log", json!({})), "/usr\n");
    assert_eq!(
        agent.read("errors", json!({})),
        format!("Cpus_allowed_list:\t{cpu}\n")
    );
}

#[test]
fn what_cannot_run_exits_127_and_says_why() {
    let dir = scratch();
    let mut agent = Agent::start(&dir, 1);
    for (extra, reason) in [
        (
            json!({"argv": ["./absent"]}),
            "cannot run ./absent: No such file",
        ),
        (json!({"cpus": [0, 8000]}), "is not available"),
    ] {
        agent.spawn("p", "true", extra);
        assert_eq!(agent.wait("p"), exited(Some(127), None, false));
        assert!(agent.read("p.log", json!({})).contains(reason));
    }
}

#[test]
fn bad_spawns_are_refused() {
    let dir = scratch();
    let mut agent = Agent::start(&dir, 1);
    for (extra, code) in [
        (json!({"argv": []}), "bad_request"),
        (json!({"argv": ["a\0"]}), "bad_request"),
        (json!({"env": {"A=B": ""}}), "bad_request"),
        (json!({"name": ""}), "bad_request"),
        (json!({"name": "n".repeat(201)}), "bad_request"),
        (json!({"memory": 1}), "bad_request"),
        (json!({"cwd": "absent"}), "not_found"),
        (json!({"stdout": "."}), "not_a_file"),
    ] {
        assert_eq!(
            agent.refused("spawn", spawn_request("p", "true", extra)),
            code
        );
    }
    assert_eq!(
        agent.refused("wait", json!({"name": "p", "timeout_ms": 0})),
        "unknown_process"
    );
    assert_eq!(
        agent.ok("stop", json!({"name": "p", "grace_ms": 0})),
        exited(None, None, false)
    );
}

#[test]
fn a_name_is_taken_only_while_its_process_runs() {
    let dir = scratch();
    let mut agent = Agent::start(&dir, 1);
    agent.spawn("p", "echo first; sleep 100", json!({}));
    line_in(&dir, "p.log");
    assert_eq!(
        agent.refused("spawn", spawn_request("p", "true", json!({}))),
        "already_running"
    );
    assert_eq!(agent.read("p.log", json!({})), "first\n");
    assert_eq!(
        agent.ok("wait", json!({"name": "p", "timeout_ms": 5}))["state"],
        "running"
    );
    agent.ok("stop", json!({"name": "p", "grace_ms": 0}));
    agent.spawn("p", "echo two", json!({}));
    assert_eq!(agent.wait("p"), exited(Some(0), None, false));
    assert_eq!(agent.read("p.log", json!({})), "two\n");
}

#[test]
fn a_stop_straight_after_the_spawn_is_obeyed() {
    let dir = scratch();
    let mut agent = Agent::start(&dir, 1);
    for _ in 0..100 {
        agent.spawn("p", "sleep 100; sleep 100", json!({}));
        let status = agent.ok("stop", json!({"name": "p", "grace_ms": 90_000}));
        assert_eq!(status, exited(None, Some(15), false));
    }
}

#[test]
fn the_callers_grace_counts() {
    let dir = scratch();
    let mut agent = Agent::start(&dir, 1);
    for (name, grace_ms, expected) in [
        ("patient", PATIENCE_MS, exited(Some(5), None, false)),
        ("hasty", 10, exited(None, Some(9), false)),
    ] {
        let script = "trap 'sleep 1.5; exit 5' TERM; echo; while :; do sleep 0.1; done";
        agent.spawn(name, script, json!({}));
        line_in(&dir, &format!("{name}.log"));
        assert_eq!(
            agent.ok("stop", json!({"name": name, "grace_ms": grace_ms})),
            expected
        );
    }
}

#[test]
fn the_deadline_ends_a_process() {
    let dir = scratch();
    let mut agent = Agent::start(&dir, 1);
    agent.spawn("p", "sleep 100", json!({"deadline_ms": 20}));
    assert_eq!(agent.wait("p"), exited(None, Some(15), true));
}

#[test]
fn a_daemon_counts_as_running_if_allowed() {
    let dir = scratch();
    let mut agent = Agent::start(&dir, 1);
    agent.spawn(
        "p",
        &format!("echo $$; {ESCAPE}"),
        json!({"allow_daemon": true}),
    );
    let (shell, daemon) = (line_in(&dir, "p.log"), line_in(&dir, "escaped"));
    eventually("the shell exits", || !is_alive(&shell));
    assert_eq!(
        agent.ok("wait", json!({"name": "p", "timeout_ms": 100}))["state"],
        "running"
    );
    assert_eq!(usage(&mut agent, "p")["processes"], 1);
    signal(daemon, libc::SIGTERM);
    assert_eq!(agent.wait("p"), exited(Some(0), None, false));
}

#[test]
fn attached_processes_end_with_the_connection() {
    for killed in [false, true] {
        let dir = scratch();
        let mut agent = Agent::start(&dir, 1);
        agent.spawn("p", &format!("{ESCAPE}; sleep 100"), json!({}));
        let escaped = line_in(&dir, "escaped");
        if killed {
            agent.process.kill().unwrap();
            eventually("the tree ends", || !is_alive(&escaped));
        } else {
            assert!(agent.hang_up());
            assert!(!is_alive(&escaped));
        }
    }
}

#[test]
fn a_killed_supervisor_takes_its_session_with_it() {
    let dir = scratch();
    let mut agent = Agent::start(&dir, 1);
    agent.spawn(
        "p",
        "sleep 100 & echo $! > child; echo $PPID; wait",
        json!({}),
    );
    signal(line_in(&dir, "p.log"), libc::SIGKILL);
    assert_eq!(agent.wait("p"), exited(None, Some(9), false));
    let child = line_in(&dir, "child");
    eventually("the child ends", || !is_alive(&child));
}

#[test]
fn a_flood_of_output_keeps_only_its_tail_on_disk() {
    let dir = scratch();
    let mut agent = Agent::start(&dir, 1);
    agent.spawn(
        "p",
        "yes | head -c 100000000; echo last; sleep 100",
        json!({}),
    );
    let log = dir.path().join("p.log");
    eventually("the log is cut", || {
        agent.read("p.log", json!({"tail": true, "limit": 7})) == "y\nlast\n"
            && log.metadata().unwrap().blocks() * 512 < 66 << 20
    });
}

#[test]
fn a_child_of_a_second_thread_is_found() {
    let script = "import subprocess, threading
threading.Thread(target=subprocess.run, args=[['sh', '-c', 'echo; exec sleep 100']]).start()";
    let dir = scratch();
    let mut agent = Agent::start(&dir, 1);
    agent.spawn("p", "", json!({"argv": ["python3", "-c", script]}));
    line_in(&dir, "p.log");
    assert_eq!(usage(&mut agent, "p")["processes"], 2);
}

fn usage(agent: &mut Agent, name: &str) -> Value {
    agent.ok("sample", json!({"names": [name]}))["processes"][name].clone()
}

#[test]
fn a_sample_covers_threads_and_children_living_and_dead() {
    let script = "import os, threading, time
def burn():
    while time.thread_time() < 0.2: pass
if os.fork() == 0:
    burn(); os._exit(0)
os.wait()
thread = threading.Thread(target=burn); thread.start(); thread.join()
if os.fork() == 0:
    os.setsid(); memory = b'x' * 100_000_000
    threading.Thread(target=time.sleep, args=[100]).start()
    print(flush=True)
time.sleep(100)";
    let dir = scratch();
    let mut agent = Agent::start(&dir, 1);
    agent.spawn("p", "", json!({"argv": ["python3", "-c", script]}));
    agent.spawn("idle", "echo; exec sleep 100", json!({}));
    line_in(&dir, "p.log");
    // An agent that did not start the process finds the same tree.
    for agent in [&mut Agent::start(&dir, 1), &mut agent] {
        let busy = usage(agent, "p");
        let number = |key: &str| busy[key].as_u64().unwrap();
        assert!(number("cpu_ns") > 380_000_000, "{busy}");
        assert!(
            (100_000_000..200_000_000).contains(&number("rss_bytes")),
            "{busy}"
        );
        assert!(number("vsz_bytes") > number("rss_bytes"));
        assert_eq!((number("processes"), number("threads")), (2, 3));
        assert!((1..100_000_000).contains(&usage(agent, "idle")["cpu_ns"].as_u64().unwrap()));
    }
    agent.ok("stop", json!({"name": "p", "grace_ms": 0}));
    assert_eq!(usage(&mut agent, "p"), Value::Null);
}

#[test]
fn a_sample_waits_for_its_instant() {
    let dir = scratch();
    let due = SystemTime::now()
        .duration_since(UNIX_EPOCH)
        .unwrap()
        .as_nanos() as u64
        + 200_000_000;
    let sample = Agent::start(&dir, 1).ok("sample", json!({"names": [], "at_unix_ns": due}));
    assert!(sample["unix_ns"].as_u64().unwrap() >= due);
}
