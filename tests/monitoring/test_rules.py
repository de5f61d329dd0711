"""The alert rules and Prometheus's configuration, through promtool."""

import shutil
import subprocess
from pathlib import Path

import yaml

from support.upstream import program
from tailwatch.core import resources

SHIPPED = resources.dashboards_dir() / "prometheus"
CASES = Path(__file__).with_name("rules_test.yml")


def promtool(*arguments):
    done = subprocess.run([program("promtool"), *arguments], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def test_the_configuration_loads_the_rules(tmp_path):
    shutil.copytree(SHIPPED, tmp_path, dirs_exist_ok=True)
    (tmp_path / "metrics-token").write_text("token")
    assert "1 rule files found" in promtool("check", "config", tmp_path / "prometheus.yml")


def test_each_alert_fires_when_it_should_and_only_then():
    promtool("test", "rules", CASES)
    (group,) = yaml.safe_load((SHIPPED / "rules.yml").read_text())["groups"]
    cases = yaml.safe_load(CASES.read_text())["tests"]
    checks = [check for case in cases for check in case["alert_rule_test"]]
    for fires in (True, False):
        tested = {each["alertname"] for each in checks if bool(each["exp_alerts"]) == fires}
        assert tested == {rule["alert"] for rule in group["rules"]}
