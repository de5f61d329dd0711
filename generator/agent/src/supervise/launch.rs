//! Starts the supervised command in a known state.

use std::env;
use std::io;
use std::os::unix::process::CommandExt;
use std::process::{Command, Stdio};

use super::Options;
use crate::sys::{self, Pid};

pub fn launch(options: &Options) -> io::Result<Pid> {
    let mut command = Command::new(&options.argv[0]);
    // In a group of its own, so that a script's `kill 0` spares the supervisor.
    command
        .args(&options.argv[1..])
        .stdin(Stdio::null())
        .process_group(0);
    if let Some((user, group)) = options.user {
        command.uid(user).gid(group);
    }
    if let Some(prefix) = &options.env_prefix {
        command
            .env_clear()
            .envs(env::vars_os().filter_map(|(key, value)| {
                Some((key.to_str()?.strip_prefix(prefix)?.to_owned(), value))
            }));
    }
    let last_signal = libc::SIGRTMAX();
    // SAFETY: the closure makes only calls that are safe between fork and exec.
    unsafe {
        command.pre_exec(move || {
            for signal in 1..=last_signal {
                libc::signal(signal, libc::SIG_DFL);
            }
            sys::set_blocked_signals(&[]);
            libc::prctl(libc::PR_SET_PDEATHSIG, libc::SIGKILL);
            Ok(())
        });
    }
    sys::raise_descriptor_limit();

    // The command inherits the pinning; the supervisor then steps off its CPUs again.
    let own_cpus = sys::affinity()?;
    pin(&options.cpus)?;
    let child = command.spawn()?;
    let _ = sys::set_affinity(&own_cpus);
    Ok(child.id() as Pid)
}

fn pin(cpus: &[usize]) -> io::Result<()> {
    if cpus.is_empty() {
        return Ok(());
    }
    let granted = sys::set_affinity(cpus)
        .and_then(|()| sys::affinity())
        .unwrap_or_default();
    match cpus.iter().find(|cpu| !granted.contains(cpu)) {
        Some(cpu) => Err(io::Error::other(format!("CPU {cpu} is not available"))),
        None => Ok(()),
    }
}
