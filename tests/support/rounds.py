"""Rounds with chosen figures, for tests of what is concluded from them."""

import random
from contextlib import contextmanager
from itertools import count

from tailwatch.core.results.rounds import Round, Trial
from tailwatch.core.spec.scenario import Scenario
from tailwatch_workers.measuring.common.plan import Plan
from tailwatch_workers.measuring.comparison import measure_rounds, summarize
from tailwatch_workers.measuring.rounds.pairing import PairingChoice

HEALTHY = {"p50": 50e3, "p99": 90e3, "cpu_per_request": 30e3, "error_rate": 0, "throughput": 2e3}
_TRIAL = {"utilisation": 0.1, "service_ns": 50e3, "resting_cpu": 0, "latency": []}
_TRIAL |= {"replies": {}, "sparse": {}, "objection": ""}


def plan_of(**scenario):
    keys = {"load": {"rps": "2000"}, "duration": "1s", "watch": {"p50": "3%"}} | scenario
    return Plan(scenarios={"steady": Scenario.model_validate(keys)})


class ScriptedBench:
    """Each side has the healthy figures but for those given, with 0.3% of seeded noise."""

    def __init__(self, base=None, head=None, problems=()):
        self._sides = {"base": base or {}, "head": head or {}}
        self._problems = list(problems)
        self._random = random.Random(1)

    def round(self, name, scenario, choice):
        trials = {side: self._trial(figures) for side, figures in self._sides.items()}
        return Round(
            scenario=name,
            pairing=choice.pairing,
            slice_ns=choice.slice_ns,
            seed=1,
            order=list(trials),
            seconds=1,
            problems=self._problems,
            trials=trials,
        )

    def rounds(self, name, scenario, choice, start_plan=None, baseline=None):
        return [self.round(name, scenario, choice)]

    @contextmanager
    def soak_windows(self, name, scenario, done):
        yield (self.round(name, scenario, PairingChoice("sequential")) for _ in count())

    def _trial(self, figures):
        metrics = {
            name: value * self._random.gauss(1, 0.003)
            for name, value in (HEALTHY | figures).items()
            if name not in _TRIAL and value is not None
        }
        others = {key: figures.get(key, _TRIAL[key]) for key in _TRIAL}
        # A function gives each trial a value of its own.
        others |= {key: each(self._random) for key, each in others.items() if callable(each)}
        return Trial(metrics=metrics, **others)


def compared(plan, base=None, head=None, problems=(), commits=("a" * 40, "b" * 40)):
    rounds = list(measure_rounds(ScriptedBench(base, head, problems), plan, []))
    return summarize(plan, *commits, rounds)
