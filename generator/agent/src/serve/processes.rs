//! Starts named processes under supervisors, and waits for, samples and stops them.

use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::{Duration, Instant};

use serde_json::{Value, json};

use super::protocol::Spawn;
use super::usage::{Meter, Usage};
use crate::error::{Code, Context, Result};
use crate::files;
use crate::handle::{self, Identity};
use crate::state::{self, DEFAULT_GRACE, Record, State};
use crate::supervise::{self, Status};
use crate::sys::{self, Pid};
use crate::tree::{self, Finder, Stat};

const KEEP_OUTPUT_BYTES: u64 = 64 << 20;
const ENV_PREFIX: &str = "TAILWATCH_CHILD_";

struct Running {
    supervisor: Identity,
    detached: bool,
    meter: Meter,
}

/// The processes that this agent started and that still run.
#[derive(Default)]
pub struct Processes(Arc<Mutex<Vec<Running>>>);

impl Processes {
    /// Not for the main thread: it leaves SIGTERM blocked on the thread that calls it.
    pub fn spawn(&self, state: &State, epoch: u64, spawn: Spawn) -> Result<()> {
        let name = &spawn.name;
        let detached = spawn.detached == Some(true);
        let mut command = supervisor_command(state, &spawn)?;

        let _lock = state.lock()?;
        state.check_epoch(epoch)?;
        if state
            .find(name)?
            .is_some_and(|old| old.supervisor.stat().is_some())
        {
            return Err(Code::AlreadyRunning.because(format!("{name:?} is already running")));
        }
        let stdout_path = state.dir.join(&spawn.stdout);
        let stderr_path = spawn
            .stderr
            .map_or(stdout_path.clone(), |path| state.dir.join(path));
        command.stdout(files::create_output(&stdout_path)?);
        command.stderr(files::create_output(&stderr_path)?);
        // Renaming over an old file would make ext4 write the new one to disk first.
        files::remove(&state.record_file(name)?)?;
        files::remove(&state.status_file(name)?)?;

        // The supervisor inherits the mask, so a stop that comes at once waits for it to be ready.
        sys::set_blocked_signals(&supervise::handled_signals());
        let meter = Meter::new(Finder::before_start());
        let spawned_monotonic_ns = sys::monotonic_ns();
        let child = command
            .spawn()
            .context(format_args!("cannot start {name:?}"))?;
        let pid = child.id() as Pid;
        let tracked = Identity::of(pid)
            .ok_or_else(|| Code::Io.because(format!("cannot read /proc/{pid}/stat")))
            .and_then(|supervisor| {
                let running = Running {
                    supervisor: supervisor.clone(),
                    detached,
                    meter,
                };
                self.track(child, running)?;
                let record = Record {
                    supervisor,
                    epoch,
                    detached,
                    spawned_monotonic_ns,
                };
                state::store(&state.record_file(name)?, &record)
            });
        // Without a record, nobody could stop it later.
        tracked.inspect_err(|_| sys::kill(pid, libc::SIGTERM))
    }

    fn track(&self, mut child: Child, running: Running) -> Result<()> {
        let supervisor = running.supervisor.clone();
        let all = self.0.clone();
        all.lock().unwrap().push(running);
        let reap = move || {
            // `wait` would close this pipe, whose end tells the supervisor that we have died.
            let _lifeline = child.stdin.take();
            if child.wait().is_ok_and(|status| status.code().is_none()) {
                kill_session(supervisor.pid);
            }
            all.lock()
                .unwrap()
                .retain(|running| running.supervisor != supervisor);
        };
        thread::Builder::new()
            .spawn(reap)
            .map(drop)
            .context("cannot start a thread")
    }

    /// `None` once the process has ended.
    pub fn usage(&self, supervisor: &Identity) -> Option<Usage> {
        let mut all = self.0.lock().unwrap();
        match all
            .iter_mut()
            .find(|running| running.supervisor == *supervisor)
        {
            Some(running) => running.meter.read(supervisor),
            None => Meter::new(Finder::new()).read(supervisor),
        }
    }

    pub fn stop_attached(&self) -> Result<()> {
        let attached: Vec<Identity> = (self.0.lock().unwrap().iter())
            .filter(|running| !running.detached)
            .map(|running| running.supervisor.clone())
            .collect();
        handle::stop_all(&attached, DEFAULT_GRACE)
    }
}

/// Ends what a supervisor that was itself killed left behind, as far as that can still be traced.
fn kill_session(session: Pid) {
    let everyone = tree::list_processes().filter_map(|(pid, _)| Stat::read(pid));
    for member in everyone.filter(|stat| stat.session == session) {
        sys::kill(-member.group, libc::SIGKILL);
    }
}

fn supervisor_command(state: &State, spawn: &Spawn) -> Result<Command> {
    if spawn.argv.is_empty() {
        return Err(Code::BadRequest.because("`argv` is empty"));
    }
    if let Some(key) = spawn
        .env
        .keys()
        .find(|key| key.is_empty() || key.contains('='))
    {
        return Err(Code::BadRequest.because(format!("{key:?} cannot name a variable")));
    }
    let mut texts = spawn
        .argv
        .iter()
        .chain(spawn.env.keys())
        .chain(spawn.env.values());
    if texts.any(|text| text.contains('\0')) {
        return Err(Code::BadRequest.because("`argv` and `env` cannot hold a NUL"));
    }
    let cwd = state.dir.join(&spawn.cwd);
    if !cwd.is_dir() {
        return Err(Code::NotFound.because(format!("{}: no such directory", cwd.display())));
    }

    // This path leads to the running binary even after an upgrade has replaced its file.
    let mut command = Command::new("/proc/self/exe");
    command
        .arg0("tailwatch-agent")
        .arg("supervise")
        .current_dir(cwd);
    command.arg(format!("--deadline-ms={}", spawn.deadline_ms));
    command.arg(format!("--grace-ms={}", DEFAULT_GRACE.as_millis()));
    command.arg(format!("--keep-output-bytes={KEEP_OUTPUT_BYTES}"));
    command
        .arg("--status-file")
        .arg(state.status_file(&spawn.name)?);
    command.args(
        spawn
            .cpus
            .iter()
            .flatten()
            .map(|cpu| format!("--cpus={cpu}")),
    );
    let limits = [
        ("memory-node", spawn.memory_node.map(|node| node as u64)),
        ("millicpus", spawn.millicpus),
        ("memory-bytes", spawn.memory_bytes),
        ("descriptors", spawn.descriptors),
    ];
    for (flag, value) in limits {
        command.args(value.map(|value| format!("--{flag}={value}")));
    }
    if spawn.allow_daemon == Some(true) {
        command.arg("--allow-daemon");
    }
    if spawn.detached == Some(true) {
        command.stdin(Stdio::null());
    } else {
        command.arg("--until-stdin-closes").stdin(Stdio::piped());
    }
    command
        .arg(format!("--env-prefix={ENV_PREFIX}"))
        .env_clear();
    command.envs(
        spawn
            .env
            .iter()
            .map(|(key, value)| (format!("{ENV_PREFIX}{key}"), value)),
    );
    command.arg("--").args(&spawn.argv);
    Ok(command)
}

pub fn wait(state: &State, name: &str, deadline: Instant) -> Result<Value> {
    match state.get(name)?.supervisor.open() {
        Some(handle) if !handle.exits_by(deadline) => Ok(describe("running", Status::default())),
        _ => describe_exit(state, name),
    }
}

pub fn stop(state: &State, name: &str, grace: Duration) -> Result<Value> {
    let Some(record) = state.find(name)? else {
        return Ok(describe("exited", Status::default()));
    };
    handle::stop_all([&record.supervisor], grace)?;
    describe_exit(state, name)
}

fn describe_exit(state: &State, name: &str) -> Result<Value> {
    // A supervisor leaves no status if it is killed outright, and its command gets SIGKILL then.
    let status = state::load(&state.status_file(name)?)?.unwrap_or(Status {
        signal: Some(libc::SIGKILL),
        ..Status::default()
    });
    Ok(describe("exited", status))
}

fn describe(state: &str, status: Status) -> Value {
    let mut reply = json!(status);
    reply["state"] = state.into();
    reply
}
