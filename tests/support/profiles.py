"""A stored profile with chosen figures."""

from tailwatch.results.profiles import FunctionChange, Profile, Stacks


def make_profile(function="parse", **fields):
    stated = {
        "scenario": "steady",
        "method": "perf",
        "unit": "ns",
        "rounds": 6,
        "base": 30e3,
        "head": 40e3,
        "functions": [FunctionChange(function=function, base=5e3, head=15e3, low=9e3, high=11e3)],
        "stacks": Stacks(
            names=["main", function],
            name=[0, 1],
            parent=[-1, 0],
            base=[25e3, 5e3],
            head=[25e3, 15e3],
        ),
    }
    return Profile(**stated | fields)


def store_profile(comparison, profile=None):
    profile = profile or make_profile()
    row = comparison.profiles.create(scenario=profile.scenario, run=comparison.run)
    row.keep(profile)
    return row
