"""Temporary folders go however their process ends, and only then."""

import os
import signal
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import psutil
import pytest

from support.services import wait_until
from tailwatch.core.temporary import remove_abandoned, temporary_folder

HOLD = """
import pathlib, sys
from tailwatch.core.temporary import temporary_folder
with temporary_folder("test", pathlib.Path(sys.argv[1])) as folder:
    (folder / "key.pem").touch()
    print(folder, flush=True)
    input()
"""


@contextmanager
def holder(parent):
    """Another process with a folder, and the process that is to remove it."""
    command = [sys.executable, "-c", HOLD, parent]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(command, text=True, start_new_session=True, **pipes) as process:
        folder = Path(process.stdout.readline().strip())
        (remover,) = psutil.Process(process.pid).children()
        try:
            yield process, remover, folder
        finally:
            process.kill()


def abandoned_in(parent):
    with holder(parent) as (_, remover, folder):
        remover.kill()
    assert (folder / "key.pem").exists()
    return folder


def test_a_folder_is_private_and_goes_with_all_in_it_even_after_an_error(tmp_path):
    (outside := tmp_path / "outside").mkdir(0o500)
    with pytest.raises(KeyError), temporary_folder("test", tmp_path) as folder:
        assert folder.stat().st_mode & 0o777 == 0o700 and not list(folder.iterdir())
        (folder / "link").symlink_to(outside)
        (folder / "read-only/inner").mkdir(parents=True)
        (folder / "read-only").chmod(0o500)
        raise KeyError
    assert list(tmp_path.iterdir()) == [outside]
    assert outside.stat().st_mode & 0o777 == 0o500


def test_a_killed_process_groups_folder_goes_at_once(tmp_path):
    with holder(tmp_path) as (process, _, _):
        os.killpg(process.pid, signal.SIGKILL)
    wait_until(lambda: not list(tmp_path.iterdir()))


def test_the_next_folder_clears_away_one_whose_remover_was_killed_too(tmp_path):
    abandoned_in(tmp_path)
    with temporary_folder("other", tmp_path) as folder:
        assert list(tmp_path.iterdir()) == [folder.parent]


def test_a_live_folder_and_a_users_own_are_kept(tmp_path):
    (own := tmp_path / "tailwatch-results").mkdir()
    (tmp_path / "elsewhere").mkdir()
    (tmp_path / "tailwatch-link").symlink_to(
        (linked := abandoned_in(tmp_path / "elsewhere")).parent
    )
    with holder(tmp_path) as (_, remover, live):
        remover.kill()
        remove_abandoned(tmp_path)
        assert all(each.exists() for each in (own, linked, live))


def test_another_users_folder_is_kept(tmp_path, monkeypatch):
    folder, someone_else = abandoned_in(tmp_path), os.geteuid() + 1
    monkeypatch.setattr("os.geteuid", lambda: someone_else)
    remove_abandoned(tmp_path)
    assert folder.exists()
