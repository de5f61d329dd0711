import os
import subprocess
import sys

import psutil
import pytest

from support.services import descendants, still_running, wait_until
from tailwatch_cli.embedded import lock, process
from tailwatch_cli.embedded.errors import ServiceError
from tailwatch_cli.embedded.process import Command
from tailwatch_cli.embedded.supervisor import MAX_RESTARTS, Supervisor


def shell(name, script, folder):
    return Command(name, ["sh", "-c", script], cwd=folder, grace_seconds=1)


def recorded_process(path):
    return psutil.Process(int(wait_until(lambda: path.exists() and path.read_text())))


def works_in(process, folder):
    try:
        return process.cwd() == str(folder)
    except psutil.Error:
        return False


def test_a_service_that_fails_to_start_is_reported_with_only_this_starts_log(tmp_path):
    (tmp_path / "broken.log").write_text("from last week\n")
    with Supervisor(tmp_path) as supervisor, pytest.raises(ServiceError) as raised:
        supervisor.start(shell("broken", "echo no such disk; exit 7", tmp_path), ready=bool)
    assert "broken exited with status 7" in str(raised.value)
    assert "no such disk" in str(raised.value)
    assert "last week" not in str(raised.value)


def test_a_service_that_keeps_dying_is_restarted_and_then_given_up(tmp_path):
    reports = []
    script = "while [ ! -e go ]; do sleep 0.05; done; echo out of memory; exit 3"
    with Supervisor(tmp_path, reports.append) as supervisor:
        supervisor.start(shell("flaky", script, tmp_path), ready=lambda: True)
        (tmp_path / "go").touch()
        with pytest.raises(ServiceError, match=r"(?s)flaky keeps exiting.*out of memory"):
            wait_until(supervisor.tend)
    assert len(reports) == MAX_RESTARTS
    assert "out of memory" in reports[0]


def test_stopping_ends_a_detached_child_that_ignores_sigterm(tmp_path):
    script = "setsid sh -c 'trap \"\" TERM; echo $$ > pid; exec sleep 60' & sleep 60"
    with Supervisor(tmp_path) as supervisor:
        supervisor.start(shell("stubborn", script, tmp_path), ready=lambda: True)
        child = recorded_process(tmp_path / "pid")
    assert not still_running([child])


def test_a_commands_output_is_returned_but_kept_out_of_its_log(tmp_path):
    with Supervisor(tmp_path) as supervisor:
        output = supervisor.run(shell("once", "echo token; echo note >&2", tmp_path), timeout=60)
    assert output == "token\n"
    assert (tmp_path / "once.log").read_text() == "note\n"


def test_a_command_that_hangs_is_stopped(tmp_path):
    with Supervisor(tmp_path) as supervisor:
        with pytest.raises(ServiceError, match="did not finish"):
            supervisor.run(shell("hang", "sleep 60", tmp_path), timeout=0.2)
        # Servers that other tests share are descendants too, and fork at any time.
        assert not [each for each in descendants(os.getpid()) if works_in(each, tmp_path)]


def test_a_large_log_is_moved_aside_while_the_service_keeps_writing(tmp_path, monkeypatch):
    monkeypatch.setattr(process, "_MAX_LOG_BYTES", 10)
    log = tmp_path / "chatty.log"
    script = "echo a long first line; while [ ! -e go ]; do sleep 0.05; done; echo next; sleep 60"
    with Supervisor(tmp_path) as supervisor:
        supervisor.start(shell("chatty", script, tmp_path), ready=log.read_text)
        supervisor.tend()
        (tmp_path / "go").touch()
        assert wait_until(log.read_text) == "next\n"
    assert (tmp_path / "chatty.log.1").read_text() == "a long first line\n"


def test_a_service_left_without_its_supervisor_is_stopped_but_a_bystander_is_not(
    tmp_path, monkeypatch
):
    monkeypatch.setattr(lock, "_ESCALATION", lock._ESCALATION[1:])
    # A shell's background job ignores SIGINT, and so would these, which would then be waited for.
    script = "import signal as s, time; s.signal(s.SIGINT, s.SIG_DFL); time.sleep(120)"
    sleeper = [sys.executable, "-c", script]
    with lock.exclusive(tmp_path, print) as inherited:
        orphan = subprocess.Popen(sleeper, pass_fds=[inherited])
    with (tmp_path / "services.lock").open() as merely_open:
        bystander = subprocess.Popen(sleeper, stdin=merely_open)
    try:
        with lock.exclusive(tmp_path, print):
            assert orphan.wait(10) != 0
            assert bystander.poll() is None
    finally:
        for started in (orphan, bystander):
            started.kill()
            started.wait()
