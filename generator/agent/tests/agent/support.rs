use std::collections::HashMap;
use std::io::{BufRead, BufReader, Write};
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::sync::mpsc::{Receiver, channel};
use std::time::{Duration, Instant};
use std::{fs, thread};

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};
use tempfile::TempDir;

pub const PATIENCE_MS: u64 = 30_000;
const PATIENCE: Duration = Duration::from_millis(PATIENCE_MS);
/// Leaves a grandchild in a session of its own, with its pid in the file `escaped`.
pub const ESCAPE: &str = "(setsid sh -c 'echo $$ > escaped; exec sleep 100' &); \
                          until [ -s escaped ]; do sleep 0.01; done";

pub fn binary() -> Command {
    Command::new(env!("CARGO_BIN_EXE_tailwatch-agent"))
}

pub fn scratch() -> TempDir {
    TempDir::new().unwrap()
}

pub fn eventually(what: &str, mut condition: impl FnMut() -> bool) {
    let deadline = Instant::now() + PATIENCE;
    while !condition() {
        assert!(Instant::now() < deadline, "never happened: {what}");
        thread::sleep(Duration::from_millis(5));
    }
}

/// Waits for a script to write a line to a file.
pub fn line_in(dir: &TempDir, name: &str) -> String {
    let read = || fs::read_to_string(dir.path().join(name)).unwrap_or_default();
    eventually(name, || read().ends_with('\n'));
    read().trim().to_owned()
}

pub fn is_alive(pid: &str) -> bool {
    fs::read_to_string(format!("/proc/{pid}/stat")).is_ok_and(|stat| !stat.contains(") Z "))
}

pub fn signal(pid: impl ToString, signal: i32) {
    // SAFETY: takes no pointers.
    assert_eq!(
        unsafe { libc::kill(pid.to_string().parse().unwrap(), signal) },
        0
    );
}

pub fn is_root() -> bool {
    // SAFETY: takes no pointers.
    unsafe { libc::geteuid() == 0 }
}

pub fn exited(code: Option<i32>, signal: Option<i32>, timed_out: bool) -> Value {
    json!({"state": "exited", "code": code, "signal": signal, "timed_out": timed_out})
}

pub fn merged(mut base: Value, extra: Value) -> Value {
    base.as_object_mut()
        .unwrap()
        .extend(extra.as_object().unwrap().clone());
    base
}

pub fn spawn_request(name: &str, script: &str, extra: Value) -> Value {
    let request = json!({
        "name": name, "argv": ["sh", "-c", script], "cwd": ".", "stdout": format!("{name}.log"),
        "env": {"PATH": std::env::var("PATH").unwrap()}, "deadline_ms": 100_000,
    });
    merged(request, extra)
}

pub struct Agent {
    pub process: Child,
    replies: Receiver<Value>,
    early: HashMap<Option<i64>, Value>,
    last_id: i64,
}

impl Agent {
    pub fn launch(mut command: Command, dir: &Path, reservation_file: &Path) -> Self {
        command.args(["serve", "--dir"]).arg(dir);
        command.arg("--reservation-file").arg(reservation_file);
        let mut process = command
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .unwrap();
        let lines = BufReader::new(process.stdout.take().unwrap()).lines();
        let (sender, replies) = channel();
        thread::spawn(move || {
            for line in lines.map_while(Result::ok) {
                let _ = sender.send(serde_json::from_str(&line).unwrap());
            }
        });
        Self {
            process,
            replies,
            early: HashMap::new(),
            last_id: 0,
        }
    }

    pub fn before_hello(dir: &TempDir) -> Self {
        Self::launch(binary(), dir.path(), &dir.path().join("reservation"))
    }

    pub fn start(dir: &TempDir, epoch: u64) -> Self {
        Self::before_hello(dir).greeted(epoch)
    }

    pub fn greeted(mut self, epoch: u64) -> Self {
        self.ok("hello", json!({"protocol": 1, "epoch": epoch}));
        self
    }

    pub fn send_line(&mut self, line: &[u8]) {
        let input = self.process.stdin.as_mut().unwrap();
        input.write_all(&[line, b"\n"].concat()).unwrap();
    }

    pub fn send(&mut self, op: &str, fields: Value) -> Option<i64> {
        self.last_id += 1;
        let request = merged(json!({"id": self.last_id, "op": op}), fields);
        self.send_line(request.to_string().as_bytes());
        Some(self.last_id)
    }

    pub fn reply(&mut self, id: Option<i64>) -> Value {
        while !self.early.contains_key(&id) {
            let reply = self.replies.recv_timeout(2 * PATIENCE).unwrap();
            self.early.insert(reply["id"].as_i64(), reply);
        }
        self.early.remove(&id).unwrap()
    }

    #[track_caller]
    pub fn ok(&mut self, op: &str, fields: Value) -> Value {
        let id = self.send(op, fields);
        let reply = self.reply(id);
        reply.get("ok").unwrap_or_else(|| panic!("{reply}")).clone()
    }

    /// The error's code.
    #[track_caller]
    pub fn refused(&mut self, op: &str, fields: Value) -> String {
        let id = self.send(op, fields);
        let reply = self.reply(id);
        reply["error"]["code"]
            .as_str()
            .unwrap_or_else(|| panic!("{reply}"))
            .to_owned()
    }

    pub fn spawn(&mut self, name: &str, script: &str, extra: Value) {
        self.ok("spawn", spawn_request(name, script, extra));
    }

    pub fn wait(&mut self, name: &str) -> Value {
        self.ok("wait", json!({"name": name, "timeout_ms": PATIENCE_MS}))
    }

    pub fn read(&mut self, path: &str, extra: Value) -> String {
        let reply = self.ok(
            "read",
            merged(json!({"path": path, "limit": 100_000}), extra),
        );
        let data = BASE64_STANDARD
            .decode(reply["data"].as_str().unwrap())
            .unwrap();
        String::from_utf8(data).unwrap()
    }

    /// Closes its input and waits for it to exit.
    pub fn hang_up(&mut self) -> bool {
        self.process.wait().is_ok_and(|status| status.success())
    }
}

impl Drop for Agent {
    fn drop(&mut self) {
        self.hang_up();
    }
}
