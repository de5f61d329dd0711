"""A project on a running `tailwatch up`, seen from outside as its users see it."""

import time

import httpx
import psycopg

from support.services import wait_until

ENDED = ("finished", "failed", "cancelled")
# One for all, since making a client costs more than most calls do.
_HTTP = httpx.Client(timeout=60, trust_env=False, limits=httpx.Limits(max_keepalive_connections=0))


def api(up, path, method="GET", **body):
    response = _HTTP.request(
        method,
        f"{up.url}/api/v1{path}",
        json=body or None,
        headers={"Authorization": f"Bearer {up.token}"},
    )
    assert response.is_success, response.text
    return response.json()


def poll_now(up, project):
    """Spares a test the wait for the project's next poll."""
    with psycopg.connect(up.services["database"]) as database:
        database.execute("UPDATE projects_project SET due_at = now() WHERE name = %s", [project])


def patiently(condition, timeout=400):
    """Like `wait_until`, but seldom enough not to disturb a measurement."""
    return wait_until(lambda: condition() or time.sleep(0.5), timeout)


class WatchedProject:
    def __init__(self, up, name, repo, *options):
        self.up, self.name, self.repo = up, name, repo
        self.email = f"{name}@example.com"
        added = up.cli("project", "add", name, repo.path, "--email", self.email, *options)
        assert added.returncode == 0, added.stderr
        patiently(lambda: api(up, f"/projects/{name}")["tip"])

    def runs(self):
        """Oldest first."""
        return api(self.up, f"/projects/{self.name}/runs")["items"][::-1]

    def findings(self):
        return api(self.up, f"/projects/{self.name}/findings")["items"][::-1]

    def settle(self, *, hurry=True):
        """Wait until the tip has had its runs and every delivery is done. Returns those runs."""
        tip = self.repo.git("rev-parse", "HEAD")
        if hurry:
            poll_now(self.up, self.name)

        def settled():
            runs = self.runs()
            own = [run for run in runs if run["head"] and run["head"]["sha"] == tip]
            if any(run["state"] not in ENDED for run in runs):
                return None
            findings = [api(self.up, f"/findings/{each['id']}") for each in self.findings()]
            states = [each["state"] for finding in findings for each in finding["deliveries"]]
            return None if "pending" in states else own

        return [api(self.up, f"/runs/{run['id']}") for run in patiently(settled)]

    def mails(self):
        """Oldest first, from the mail catcher."""
        with httpx.Client(base_url=self.up.services["mail"], trust_env=False) as catcher:
            found = catcher.get("/api/v1/search", params={"query": f"to:{self.email}"}).json()
            return [catcher.get(f"/api/v1/message/{m['ID']}").json() for m in found["messages"]][
                ::-1
            ]
