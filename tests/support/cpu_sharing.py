"""A pytest plugin that lets several tests measure at the same time.

Given two CPUs, the load generator spins on one of them, and runs late if another process needs it.
Given one CPU, it sleeps between requests, which costs little and stays punctual on a busy machine.
So each pytest process runs its tests on one CPU, and has its own reservation file.
"""

import os
import tempfile
from contextlib import contextmanager

import pytest

from support.scheduling import folder_of, shared_server_of

ALL_CPUS = sorted(os.sched_getaffinity(0))
# These tests measure no commits, so the kernel may move them to whichever CPU is free.
UNPINNED_FOLDERS = {"backend", "generator", "infra"}


def pytest_configure(config):
    config.addinivalue_line("markers", "all_cpus: the test is not confined to one CPU")


@pytest.fixture(scope="session", autouse=True)
def own_reservation_file():
    with tempfile.TemporaryDirectory(prefix="tailwatch-test-") as folder:
        os.environ["TAILWATCH_RESERVATION_FILE"] = f"{folder}/reservation.lock"
        yield


def own_cpu():
    worker = os.environ.get("PYTEST_XDIST_WORKER")
    number = int(worker.removeprefix("gw")) if worker else os.getpid()
    return ALL_CPUS[number % len(ALL_CPUS)]


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_setup(item):
    """Every process that the test or its fixtures start inherits this choice."""
    is_free = item.get_closest_marker("all_cpus") or folder_of(item) in UNPINNED_FOLDERS
    os.sched_setaffinity(0, ALL_CPUS if is_free and not shared_server_of(item) else [own_cpu()])


@contextmanager
def on_all_cpus():
    """Processes that are started inside may use every CPU."""
    before = os.sched_getaffinity(0)
    os.sched_setaffinity(0, ALL_CPUS)
    try:
        yield
    finally:
        os.sched_setaffinity(0, before)
