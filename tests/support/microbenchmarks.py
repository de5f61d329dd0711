"""Commands that print the figures that each commit states."""

import json

import yaml

STATED = "cat results.json"


def command_spec(command=STATED, build=None, **scenario):
    spec = {"scenarios": {"micro": {"command": command} | scenario}}
    return yaml.safe_dump(spec | ({"build": build} if build else {}), sort_keys=False)


def stated(times, **counters):
    """Our own JSON. Each benchmark has its time in microseconds, and the same counters."""
    own = {name: {"value": value, "unit": name} for name, value in counters.items()}
    results = [
        {"name": name, "metrics": {"time": {"value": time, "unit": "us"}} | own}
        for name, time in times.items()
    ]
    return json.dumps({"tailwatch": 1, "results": results})
