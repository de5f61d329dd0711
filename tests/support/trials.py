"""Trials of chosen latencies, in the shape that the generator's figures are stored in."""

from collections import Counter

import numpy as np
from hdrh.histogram import HdrHistogram

from tailwatch.core.results.rounds import Round, Trial

KIND = "scheduled_to_response"


def encoded(values):
    histogram = HdrHistogram(1, 10**12, 3)
    for value, count in Counter(map(int, values)).items():
        histogram.record_value(value, count)
    return histogram.encode().decode()


def _figures(latencies, seconds):
    count = len(latencies)
    return {
        "duration_ns": round(seconds * 1e9),
        "counts": dict.fromkeys(("planned", "sent", "completed", "succeeded"), count)
        | {"unsent": 0},
        "counters": {"benchmark.http_2xx": count},
        # The first is not the one that the trial's latency came from.
        "histograms": {"request_to_response": encoded([1] * count), KIND: encoded(latencies)},
    }


def load_of(*workers, host="local", load=0, seconds=1, **more):
    """Each worker is its latencies in ns. They are spread evenly over the seconds."""
    latencies = np.hstack(workers)
    each_second = [
        {"second": second, "completed": len(part), "errors": 0}
        | {"p50_ns": int(np.median(part)), "p99_ns": int(np.quantile(part, 0.99))}
        for second, part in enumerate(np.array_split(latencies, int(np.ceil(seconds))))
    ]
    stored = {"host": host, "load": load, "url": "http://10.1.2.3/", "seconds": each_second}
    if len(workers) > 1:
        stored["workers"] = [_figures(each, seconds) for each in workers]
    return _figures(latencies, seconds) | stored | {"kind": "requests", "latency": KIND} | more


def trial_of(*loads, readings=(), **metrics):
    latency = [load["histograms"][KIND] for load in loads if load["kind"] == "requests"]
    return Trial(metrics=metrics, latency=latency, utilisation=0.1, loads=loads, readings=readings)


def round_of(scenario="steady", problems=(), slice_ns=None, **trials):
    return Round(
        scenario=scenario,
        pairing="sliced" if slice_ns else "sequential",
        slice_ns=slice_ns,
        seed=1,
        order=list(trials),
        seconds=1,
        problems=problems,
        trials=trials,
    )
