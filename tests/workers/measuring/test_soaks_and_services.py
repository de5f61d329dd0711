"""Measurements with no baseline: hours on one start, and an address that is already up."""

from pathlib import Path

import pytest

from support.benches import SERVE, bench_with, measure, secrets, source_in, spec_with, this_machine
from support.rounds import ScriptedBench
from support.web import web
from tailwatch_workers.measuring.builds.certificates import certificate_on
from tailwatch_workers.measuring.common.errors import CommitError
from tailwatch_workers.measuring.common.plan import Plan
from tailwatch_workers.measuring.common.sources import Source
from tailwatch_workers.measuring.comparison import measure_rounds, summarize


@pytest.fixture
def hosts(tmp_path):
    with this_machine(tmp_path) as hosts:
        yield hosts


def service(url, scenario=None, **keys):
    return Source(None, "observed", spec_with(scenario, target={"url": url} | keys))


def test_a_soak_starts_once_and_goes_on_from_the_windows_that_were_saved(hosts, tmp_path):
    target = {"start": f"echo >>starts; {SERVE}", "after_trial": "echo >>ends"}
    spec = spec_with({"soak": "1s", "duration": "200ms"}, target=target)
    plan, bench = (
        Plan.measurement(spec.scenarios),
        bench_with(hosts, source_in(tmp_path / "repo", spec)),
    )
    cut_off = measure_rounds(bench, plan, [])
    saved = [next(cut_off), next(cut_off)]
    cut_off.close()
    saved += measure_rounds(bench, plan, [each.without_details() for each in saved])
    folder = Path(hosts.target.dir, "head")
    assert [(folder / name).read_text().count("\n") for name in ("starts", "ends")] == [2, 1]
    assert [bool(each.trials["head"].latency) for each in saved] == [True] * 5
    result = summarize(plan, None, "head", saved)
    requests = next(each for each in result.values if each.metric == "requests")
    assert requests.value == sum(each.trials["head"].metrics["requests"] for each in saved)
    assert any("in 1 of 5 rounds: The target was started afresh" in w for w in result.warnings)


@pytest.mark.parametrize(
    ("allowed", "windows", "verdict"),
    [(None, 1, "failed"), ("1%", 20, "failed"), ("6%", 100, None)],
)
def test_a_soak_ends_once_it_has_more_errors_than_all_of_it_may(allowed, windows, verdict):
    plan = Plan.measurement(spec_with({"soak": "10s", "max_error_rate": allowed}).scenarios)
    bench = ScriptedBench(head={"requests": 1000, "errors": 51, "error_rate": 0.051})
    rounds = list(measure_rounds(bench, plan, []))
    assert (len(rounds), summarize(plan, None, "head", rounds).verdict) == (windows, verdict)


def test_a_leak_breaks_a_soaks_limit_though_the_median_window_keeps_it():
    plan = Plan.measurement(spec_with({"soak": "1s", "watch": {"rss": {"max": "9MB"}}}).scenarios)
    rounds = list(measure_rounds(ScriptedBench(), plan, []))
    for number, each in enumerate(rounds, start=1):
        each.trials["head"].metrics["rss"] = number * 1e6
    (limit,) = summarize(plan, None, "head", rounds).regressions
    assert (limit.metric, limit.head) == ("rss", 10e6)


def test_a_week_is_cut_into_no_more_windows_than_an_afternoon():
    week, afternoon = (spec_with({"soak": each, "duration": None}) for each in ("168h", "4h"))
    assert afternoon.scenarios["steady"].windows <= week.scenarios["steady"].windows == 500


def test_load_on_a_service_stops_at_its_errors(hosts):
    with web(lambda path, _: (503 if path == "/stock" else 200, b"")) as failing:
        scenario = {"load": {"rps": 100, "path": "/stock"}, "duration": "20s"}
        with pytest.raises(
            CommitError, match=r"no more load, as more than 1% .* answered with 5xx"
        ):
            measure(hosts, service(failing.url, scenario))
    assert 20 < len(failing.requests) < 1000


@pytest.mark.parametrize(
    ("version", "expected"),
    [
        ("/about", '{"v": {"n": 7}}'),
        ({"key": "v.n"}, "7"),
        ({"key": "v.missing"}, "unknown"),
        ({"header": "x-version"}, "1.2 [hidden]"),
    ],
)
def test_a_service_is_labelled_with_what_it_says_of_itself(hosts, version, expected):
    def answer(_, headers):
        return 200, b'{"v": {"n": 7}}\r\n', {"X-Version": f"1.2 {headers['Key']}"}

    with web(answer) as running:
        source = service(running.url, version=version, headers={"Key": "${{ secrets.KEY }}"})
        result, _ = measure(hosts, source, secrets=secrets(KEY="s3cret"))
    assert result.service_version == expected


@pytest.mark.parametrize(("trusted", "verify"), [(True, True), (False, False), (False, True)])
def test_a_secret_goes_only_to_a_service_whose_certificate_holds(tmp_path, trusted, verify):
    with this_machine(tmp_path / "issuer") as issuer:
        files = certificate_on(issuer.target, issuer)
        env = {"SSL_CERT_FILE": files["TLS_CA"]} if trusted else {}
        with (
            web(lambda *_: (200, b""), (files["TLS_CERT"], files["TLS_KEY"])) as running,
            this_machine(tmp_path, **env) as hosts,
        ):
            keys = {"verify_tls": verify, "ready_timeout": "1s", "headers": {"Key": "s3cret"}}
            if trusted or not verify:
                measure(hosts, service(running.url, **keys))
            else:
                with pytest.raises(CommitError, match=r"was not ready .*certificate"):
                    measure(hosts, service(running.url, **keys))
    assert any(headers["Key"] for _, headers in running.requests) == (trusted or not verify)
