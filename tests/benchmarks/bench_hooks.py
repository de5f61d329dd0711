"""1,000 webhook deliveries in 10 s to two web processes, while commits are pushed.

Each delivery has a connection of its own, and is timed from when it was due to be sent.
"""

import argparse
import http.client
import random
import statistics
import tempfile
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

from support.cluster import cluster
from support.forges import GitHub, serving
from support.live import table
from support.projects import api, patiently
from support.repos import Repo, spec_text

DELIVERIES, SECONDS, COMMITS = 1000, 10, 100
BAR_SECONDS = 1
# About the size of GitHub's own for a push.
BODY_BYTES = 8000
SENDERS = 200


def watched_forge(servers, forge):
    """Its fleet is paused, so its runs stay queued. Only a hook can make it poll."""
    api(servers, "/fleets", "POST", name="paused", module="local", max_leases=0)
    project = {"name": "shop", "repository": str(forge.repo.path), "history": 0}
    api(servers, "/projects", "POST", fleet="paused", **project)
    api(servers, "/projects/shop/forge", "PUT", **forge.connection)
    patiently(lambda: api(servers, "/projects/shop")["tip"])


def deliver(port, body, headers, due):
    connection = http.client.HTTPConnection("127.0.0.1", port, timeout=60)
    try:
        connection.request("POST", "/hooks/shop", body, headers)
        reply = connection.getresponse()
        reply.read()
        return reply.status, time.monotonic() - due
    finally:
        connection.close()


def flood(servers, forge, commits):
    """Each push's hook is followed by repeats of any so far, so they also come out of order."""
    draw, hooks, replies = random.Random(1).choice, [], []
    start = time.monotonic() + 0.1
    with ThreadPoolExecutor(SENDERS) as senders:
        for number in range(DELIVERIES):
            due = start + number * SECONDS / DELIVERIES
            if is_new := number % (DELIVERIES // COMMITS) == 0:
                sha = commits[len(hooks)]
                push(forge.repo, sha)
                hooks.append(forge.hook(padding=sha.ljust(BODY_BYTES)))
            time.sleep(max(0, due - time.monotonic()))
            hook = hooks[-1] if is_new else draw(hooks)
            replies.append(senders.submit(deliver, draw(servers.machines).port, *hook, due))
    return [each.result() for each in replies]


def push(repo, sha):
    """As git moves a branch, but with no process to wait for."""
    draft = repo.path / ".git/pushed"
    draft.write_text(f"{sha}\n")
    draft.replace(repo.path / ".git/refs/heads/main")


def runs_by_commit(servers):
    idle = "SELECT 1 FROM projects_project WHERE heartbeat_at IS NULL AND due_at > now()"
    patiently(lambda: servers.sql(idle))
    heads = "SELECT sha FROM runs_run JOIN projects_commit c ON c.id = head_id"
    return Counter(servers.column(heads))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--machines", type=int, default=2)
    machines = parser.parse_args().machines
    with (
        tempfile.TemporaryDirectory(prefix="tailwatch-bench-") as folder,
        cluster(folder, machines, TAILWATCH_POLL_SECONDS="3600") as servers,
        serving(GitHub(Repo(servers.folder / "repo"))) as forge,
    ):
        first = forge.repo.commit("Begin", {"tailwatch.yml": spec_text()})
        commits = [forge.repo.commit(f"Change {number}") for number in range(COMMITS)]
        push(forge.repo, first)
        watched_forge(servers, forge)
        statuses, times = zip(*flood(servers, forge, commits), strict=True)
        runs = runs_by_commit(servers)
    accepted, once = statuses.count(202), sum(runs[sha] == 1 for sha in commits)
    table(
        ("Deliveries accepted", f"{accepted} of {DELIVERIES}"),
        ("Answered in, median", f"{1e3 * statistics.median(times):.0f} ms"),
        ("p99", f"{1e3 * statistics.quantiles(times, n=100)[-1]:.0f} ms"),
        (f"Slowest. Bar: under {BAR_SECONDS} s", f"{1e3 * max(times):.0f} ms"),
        ("Commits with exactly one run", f"{once} of {COMMITS}"),
        ("Runs in all", runs.total()),
    )
    is_exact = accepted == DELIVERIES and runs == Counter(commits)
    raise SystemExit(not is_exact or max(times) >= BAR_SECONDS)


if __name__ == "__main__":
    main()
