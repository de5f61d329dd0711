"""A pytest plugin that decides how many processes run the tests, which runs what, and when."""

import os

import pytest

# The slow tests spend most of their time waiting for a load or a server.
PROCESSES_PER_CPU = 3
# Any more would only wait for the longest batch.
MAX_PROCESSES = 8
# These start first, so that no process is left alone with one at the end. The batches of the shared
# servers must lead, because a process cannot start those servers again once it has stopped them.
LONGEST_BATCHES = [
    *("shared_up_in_browser", "shared_up", "server", "test_install", "test_guides"),
    *("test_compare", "test_other_tools", "test_aws", "test_up", "test_faults"),
    *("test_real_services", "test_kinds_of_load", "test_sweeps"),
]


def pytest_xdist_auto_num_workers():
    return min(PROCESSES_PER_CPU * len(os.sched_getaffinity(0)), MAX_PROCESSES)


def folder_of(item):
    """The name of the test's folder directly under tests/."""
    return item.path.relative_to(item.config.rootpath / "tests").parts[0]


def shared_server_of(item):
    if "shared_up" in item.fixturenames:
        return "shared_up"
    return "server" if folder_of(item) == "end_to_end" and "server" in item.fixturenames else None


def batch_of(item):
    """Tests that share a server or a file run in one process."""
    server = shared_server_of(item)
    if server == "shared_up" and "browser" in item.fixturenames:
        return "shared_up_in_browser"
    return server or item.path.stem


def rank_of(item):
    """The backend's files are short, so they go last and fill the gaps."""
    batch = batch_of(item)
    if batch in LONGEST_BATCHES:
        return LONGEST_BATCHES.index(batch)
    return len(LONGEST_BATCHES) + (folder_of(item) == "backend")


@pytest.hookimpl(wrapper=True)
def pytest_collection_modifyitems(items):
    for item in items:
        item.add_marker(pytest.mark.xdist_group(batch_of(item)))
    yield
    items.sort(key=rank_of)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_teardown(item, nextitem):
    """Stops a shared server after its last test. It would use CPU time until the session's end."""
    name = shared_server_of(item)
    server = (item.funcargs or {}).get(name)
    try:
        return (yield)
    finally:
        if server and nextitem and shared_server_of(nextitem) != name:
            server.stop()
