"""The published experiments in examples/experiments, each figure with its 95% interval.

The arguments are the names of scenarios. With none, it runs them all.
"""

import json
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

from support.live import table
from support.services import environment_for
from tailwatch.core.units import Unit, format_value

RUN = Path(__file__).parents[2] / "examples/run"
TRIALS, REPEATS = 12, 5
SHOWN = {
    ("envoy", "direct"): ("p50", "p99", "throughput"),
    ("envoy", "proxied"): ("p50", "p90", "p99"),
    ("envoy", "flat_out"): ("throughput", "p50"),
    ("envoy", "startup"): ("startup", "rss"),
    ("envoy", "limited"): ("throughput", "requests_per_cpu"),
    ("tls", "handshakes"): ("handshakes",),
    ("tls", "alone"): ("bandwidth",),
    ("tls", "in_a_storm"): ("bandwidth",),
    ("tls", "idle"): ("rss_per_connection", "vsz_per_connection"),
    ("regex", "regex"): ("BM_std.time", "BM_re2.time", "BM_re2_better_pattern.time"),
}


def measured(env, example, scenario, trials):
    options = ["--scenario", scenario, "--trials", str(trials), "--json"]
    command = [RUN, f"experiments/{example}", "measure", *options]
    done = subprocess.run(command, env=env, capture_output=True, text=True)
    assert done.returncode < 2, done.stdout + done.stderr
    return json.loads(done.stdout)


def cell(estimate, unit):
    value, low, high = (format_value(estimate[key], Unit(unit)) for key in ("value", "low", "high"))
    return f"{value} ({low} to {high})"


def show(result, metrics):
    rows = [
        (each["scenario"], each["metric"], cell(each, each["unit"]))
        for each in result["metrics"]
        if each["metric"] in metrics
    ]
    rows += [
        (curve["scenario"], f"{metrics[0]}.growth", cell(exponent, Unit.EXPONENT))
        for sweep in result["sweeps"]
        for curve in sweep["curves"]
        if (exponent := curve["exponents"]["head"].get(metrics[0]))
    ]
    table(*rows)
    print(*result["warnings"], "", sep="\n")


def show_spread(results):
    """How far whole runs lie apart, which is what a tester is judged by."""
    medians = {}
    for each in (metric for result in results for metric in result["metrics"]):
        if each["metric"] == "p50":
            medians.setdefault(each["scenario"], []).append(each["value"])
    table(
        (f"p50 of {len(results)} runs", "µs", "Range over median"),
        *(
            (
                scenario,
                ", ".join(f"{each / 1e3:.1f}" for each in values),
                f"{(max(values) - min(values)) / statistics.median(values):.1%}",
            )
            for scenario, values in medians.items()
        ),
    )


def main(*chosen):
    with tempfile.TemporaryDirectory(prefix="tailwatch-bench-") as scratch:
        env = environment_for(Path(scratch, "home"), {"TAILWATCH_EXAMPLE_RUNS": scratch})
        for (example, scenario), metrics in SHOWN.items():
            if chosen and scenario not in chosen:
                continue
            runs = REPEATS if scenario == "direct" else 1
            results = [measured(env, example, scenario, TRIALS) for _ in range(runs)]
            show(results[0], metrics)
            if runs > 1:
                show_spread(results)


if __name__ == "__main__":
    main(*sys.argv[1:])
