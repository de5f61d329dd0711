"""Profiles with chosen figures, and a server to take real ones of."""

import yaml

from support.repos import SERVER, server_repo, spec_text
from tailwatch.core.results.profiles import FunctionChange, Profile, Stacks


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
    row.store_result(profile)
    return row


_CHECK_STOCK = """
static volatile long stock_steps = STOCK;

__attribute__((noinline)) static void check_stock(void) {
  uint64_t x = sink | 1;
  for (long i = stock_steps; i > 0; i--) x = x * 6364136223846793005u + (x >> 29);
  sink = x;
}

static void answer(int fd) {"""
# With these, `check_stock` does a tenth of a request's work.
TWO_FUNCTIONS = {"WORK": 180_000, "STOCK": 20_000}
FIVE_PERCENT_MORE = TWO_FUNCTIONS | {"STOCK": 30_000}


def profiled_repo(path, profile=None, target=None, **scenario):
    """The planted server, with a second function of its own size."""
    keys = {"load": {"rps": 500, "connections": 4}, "duration": "300ms", "pairing": "sliced"}
    spec = yaml.safe_load(spec_text(target=target, **keys | scenario))
    spec["profile"] = {"budget": "4m"} | (profile or {})
    repo = server_repo(path, yaml.safe_dump(spec), **TWO_FUNCTIONS)
    source = SERVER.read_text().replace("\nstatic void answer(int fd) {", _CHECK_STOCK)
    repo.commit(
        "Check stock", {"server.c": source.replace("compute();", "compute(), check_stock();")}
    )
    return repo
