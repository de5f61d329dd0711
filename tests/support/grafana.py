"""Stands in for Grafana's own part in a query: its variables, and its macros for time."""

import json
import re
from datetime import UTC, datetime

import httpx
import psycopg
import yaml

from tailwatch.core import resources

FOLDER = resources.dashboards_dir() / "grafana"


def dashboard(name):
    return json.loads((FOLDER / "dashboards" / f"{name}.json").read_text())


def data_sources():
    provisioned = yaml.safe_load((FOLDER / "provisioning/datasources/tailwatch.yml").read_text())
    return {each["uid"]: each for each in provisioned["datasources"]}


def connect_as_grafana(database_url, password):
    user = data_sources()["tailwatch-postgres"]["user"]
    return psycopg.connect(database_url, user=user, password=password, autocommit=True)


class Viewer:
    """Somebody who looks at a dashboard. Times are Unix seconds."""

    def __init__(self, database, prometheus_url, start, end, **variables):
        self._database, self._prometheus_url = database, prometheus_url
        self._start, self._end, self.variables = start, end, variables

    def open(self, board):
        """A variable that was not chosen takes its first value."""
        for variable in board["templating"]["list"]:
            name = variable["name"]
            if variable["type"] == "query":
                offered = [next(iter(row.values())) for row in self._sql(variable["query"])]
                assert self.variables.setdefault(name, offered[0]) in offered
            else:
                self.variables.setdefault(name, variable["current"]["value"])
        return self

    def ask(self, owner, target):
        """The rows or series of one query of a panel or an annotation."""
        source = owner["datasource"]
        assert data_sources()[source["uid"]]["type"] == source["type"]
        if source["type"] == "prometheus":
            return self._promql(target)
        rows = self._sql(target["rawSql"])
        if target["format"] == "time_series":
            assert all(list(row) == ["time", "metric", "value"] for row in rows)
            assert [row["time"] for row in rows] == sorted(row["time"] for row in rows)
        return rows

    def panel(self, board, title):
        (panel,) = (each for each in board["panels"] if each["title"] == title)
        return self.ask(panel, panel["targets"][0])

    def without_data(self, board):
        queries = [(each, target) for each in board["panels"] for target in each["targets"]]
        queries += [(each, each["target"]) for each in board["annotations"]["list"]]
        return [
            f"{owner.get('title') or owner['name']} {target['refId']}"
            for owner, target in queries
            if not self.ask(owner, target)
        ]

    def _promql(self, target):
        query = {"query": re.sub(r"\$(\w+)", lambda m: self.variables[m[1]], target["expr"])}
        path = "query"
        if not target.get("instant"):
            path = "query_range"
            query |= {"start": self._start, "end": self._end, "step": 5}
        reply = httpx.get(
            f"{self._prometheus_url}/api/v1/{path}", params=query, timeout=60, trust_env=False
        )
        assert reply.is_success, reply.text
        found = reply.json()["data"]["result"]
        in_legend = set(re.findall(r"{{(\w+)}}", target["legendFormat"]))
        assert all(in_legend <= series["metric"].keys() for series in found)
        return found

    def _sql(self, query):
        start, end = (f"'{datetime.fromtimestamp(at, UTC)}'" for at in (self._start, self._end))
        query = re.sub(r"\$__timeFilter\((\w+)\)", rf"\1 BETWEEN {start} AND {end}", query)
        query = query.replace("$__timeFrom()", start).replace("$__timeTo()", end)
        assert "$" not in re.sub(r"\${\w+:sqlstring}", "", query), "a variable is not quoted"
        query = re.sub(r"\${(\w+):sqlstring}", lambda m: _quoted(self.variables[m[1]]), query)
        with self._database.cursor(row_factory=psycopg.rows.dict_row) as cursor:
            return cursor.execute(query).fetchall()


def _quoted(text):
    return "'" + text.replace("'", "''") + "'"
