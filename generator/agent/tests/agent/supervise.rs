use std::fs;
use std::process::{Child, Stdio};

use serde_json::{Value, json};
use tempfile::TempDir;

use crate::support::*;

fn supervise(dir: &TempDir, flags: &str, script: &str) -> Child {
    let mut command = binary();
    command
        .arg("supervise")
        .args(flags.split_whitespace())
        .args(["--", "sh", "-c", script]);
    command
        .current_dir(dir)
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()
        .unwrap()
}

fn exit_code(mut child: Child) -> i32 {
    let _stdin = child.stdin.take();
    child.wait().unwrap().code().unwrap()
}

fn output(flags: &str, script: &str) -> String {
    let output = supervise(&scratch(), flags, script)
        .wait_with_output()
        .unwrap();
    String::from_utf8(output.stdout).unwrap()
}

#[test]
fn exits_as_the_command_did() {
    let dir = scratch();
    assert_eq!(exit_code(supervise(&dir, "", "exit 7")), 7);
    assert_eq!(exit_code(supervise(&dir, "", "kill -9 0")), 137);
}

#[test]
fn a_signal_stops_descendants_that_left_the_session() {
    for number in [libc::SIGTERM, libc::SIGINT, libc::SIGHUP] {
        let dir = scratch();
        let child = supervise(&dir, "", &format!("{ESCAPE}; sleep 100"));
        let escaped = line_in(&dir, "escaped");
        signal(child.id(), number);
        assert_eq!(exit_code(child), 143);
        assert!(!is_alive(&escaped));
    }
}

#[test]
fn the_commands_exit_stops_the_rest() {
    for (flags, code) in [("", 0), ("--allow-daemon", 3)] {
        let dir = scratch();
        let script = format!("{ESCAPE}; exit {code}");
        let flags = format!("{flags} --deadline-ms 30000 --status-file status");
        assert_eq!(exit_code(supervise(&dir, &flags, &script)), code);
        assert!(!is_alive(&line_in(&dir, "escaped")));
        assert!(
            fs::read_to_string(dir.path().join("status"))
                .unwrap()
                .contains("false")
        );
    }
}

#[test]
fn what_ignores_the_signal_and_keeps_forking_is_killed() {
    let dir = scratch();
    let script = "trap '' TERM; echo > up; \
                  for i in $(seq 300); do setsid sleep 100 & echo $! >> pids; done; sleep 100";
    let mut child = supervise(&dir, "--until-stdin-closes --grace-ms 20", script);
    line_in(&dir, "pids");
    child.stdin = None;
    assert_eq!(exit_code(child), 137);
    assert!(!line_in(&dir, "pids").lines().any(is_alive));
}

#[test]
fn the_deadline_is_reported() {
    let dir = scratch();
    assert_eq!(
        exit_code(supervise(
            &dir,
            "--deadline-ms 30 --status-file s",
            "sleep 100"
        )),
        143
    );
    let status: Value = serde_json::from_slice(&fs::read(dir.path().join("s")).unwrap()).unwrap();
    assert_eq!(
        status,
        json!({"version": 1, "code": null, "signal": 15, "timed_out": true})
    );
}

#[test]
fn the_main_process_can_be_left_to_stop_its_own_workers() {
    let dir = scratch();
    let script = "import os, signal, subprocess, sys, time
worker = subprocess.Popen(['sleep', '100'])
def stop(*_):
    time.sleep(0.2)
    os._exit(42 if worker.poll() is None else 1)
signal.signal(signal.SIGQUIT, stop)
print(worker.pid, file=open('worker', 'w'), flush=True)
time.sleep(100)";
    fs::write(dir.path().join("main.py"), script).unwrap();
    let flags = "--signal-main-only --stop-signal QUIT --grace-ms 60000";
    let child = supervise(&dir, flags, "ulimit -c 0; exec python3 main.py");
    let worker = line_in(&dir, "worker");
    signal(child.id(), libc::SIGTERM);
    assert_eq!(exit_code(child), 42);
    assert!(!is_alive(&worker));
}

#[test]
fn the_command_starts_in_a_known_state() {
    let nested = format!(
        "trap '' INT; ulimit -Sn 64; exec {} supervise -- sh -c '{}'",
        binary().get_program().display(),
        "[ $(ulimit -Sn) = $(ulimit -Hn) ] && readlink /proc/self/fd/0 && exec grep Sig[BI] /proc/self/status"
    );
    let printed = output("", &nested);
    let lines: Vec<_> = printed.lines().collect();
    assert_eq!(lines[..2], ["/dev/null", "SigBlk:\t0000000000000000"]);
    // The C library keeps signals 32 and 33 to itself.
    let ignored = u64::from_str_radix(&lines[2]["SigIgn:\t".len()..], 16).unwrap();
    assert_eq!(ignored & 0x7fff_ffff, 0);
}

#[test]
fn the_user_changes_only_for_root() {
    let expected = if is_root() { "12345\n54321\n" } else { "" };
    assert_eq!(output("--user 12345:54321", "id -u; id -G"), expected);
}

#[test]
fn an_idle_supervisor_never_wakes() {
    let dir = scratch();
    let mut child = supervise(
        &dir,
        "--until-stdin-closes --deadline-ms 99000",
        "echo > up; exec sleep 100",
    );
    line_in(&dir, "up");
    let switches = || {
        let status = fs::read_to_string(format!("/proc/{}/status", child.id())).unwrap();
        status
            .lines()
            .filter(|line| line.contains("ctxt_switches"))
            .collect::<String>()
    };
    eventually("half a second without a wake-up", || {
        let before = switches();
        std::thread::sleep(std::time::Duration::from_millis(500));
        before == switches()
    });
    child.wait().unwrap();
}
