"""Error rates of comparisons, resampled from recorded rounds of identical builds.

Each drawn round's sides are swapped at random, since a short recording leans one way by chance.
One row leaves them as recorded, so that its lean and skew count against the method.
Each comparison is judged after every round and stops when decided.
"""

import argparse
import json
from pathlib import Path

import numpy as np

from tailwatch.core.metrics.names import metric_named
from tailwatch.core.stats.compare import ALPHA, judge
from tailwatch.core.stats.intervals import excluded, first_look, looks
from tailwatch.core.stats.rare_faults import RareFaults
from tailwatch.core.stats.starts import FEWEST_STARTS
from tailwatch.core.verdict import Rule, Verdict

RECORDED = Path(__file__).with_name("recorded_noise.json")
BUDGET = 30
# Rounds are drawn in runs, which keeps the machine's bad spells together.
RUN = 3


class Recording:
    def __init__(self, stored, *, swap, costly=False):
        """Each recorded round had a start of its own, so it can stand for a `costly` start."""
        self.hog, self.swap, self.costly = stored["hog"], swap, costly
        rounds = stored["rounds"]
        self.count = len(rounds)
        names = set.intersection(*(set(each[side]) for each in rounds for side in ("base", "head")))
        self.values = {
            name: np.array([[each[side][name] for each in rounds] for side in ("base", "head")])
            for name in sorted(names)
        }
        # What resampling converges on, which is not exactly zero in a finite recording.
        self.centres = {
            name: 0.0 if swap else judge(*np.tile(values, 4), Rule(None)).change
            for name, values in self.values.items()
        }

    def compare(self, rng, thresholds, planted=0.0):
        starts = rng.integers(self.count, size=(BUDGET // RUN, 1))
        drawn = (starts + np.arange(RUN)).ravel() % self.count
        base = rng.integers(2 if self.swap else 1, size=BUDGET)
        cells = np.stack([base, 1 - base]), drawn
        sides = {name: self.values[name][cells] * [[1], [1 + planted]] for name in thresholds}
        fewest = FEWEST_STARTS if self.costly else first_look(ALPHA / len(sides))
        for rounds in range(fewest, BUDGET + 1):
            found = {
                name: self.judged(name, *values[:, :rounds], Rule(thresholds[name]), len(sides))
                for name, values in sides.items()
            }
            if all(judgement.decided for judgement in found.values()):
                break
        return found

    def judged(self, name, base, head, rule, family_size):
        starts = range(len(base))
        found = judge(
            base, head, rule, family_size=family_size, starts=starts if self.costly else None
        )
        return (
            RareFaults.among(base, head, starts, rule).applied_to(found)
            if metric_named(name).is_tail
            else found
        )

    def covered(self, found, planted):
        return all(
            each.low - 1e-9 <= (1 + self.centres[name]) * (1 + planted) - 1 <= each.high + 1e-9
            for name, each in found.items()
        )


def having(found, verdict):
    return {name for name, judgement in found.items() if judgement.verdict is verdict}


def row(label, recordings, thresholds, count, planted=0.0):
    rng = np.random.default_rng(0)
    outcomes = []
    for number in range(count):
        recording = recordings[number % len(recordings)]
        found = recording.compare(rng, thresholds, planted)
        first = next(iter(found.values()))
        regressed = having(found, Verdict.REGRESSED)
        again = regressed and having(recording.compare(rng, thresholds, planted), Verdict.REGRESSED)
        outcomes.append(
            (
                bool(regressed),
                bool(regressed & again),
                first.verdict is Verdict.UNCHANGED,
                recording.covered(found, planted),
                first.rounds,
            )
        )
    *shares, rounds = np.array(outcomes).T
    cells = " | ".join(f"{share.mean():.2%}" for share in shares)
    print(f"| {label} | {count:,} | {cells} | {np.median(rounds):.0f} |", flush=True)


def resampled(pairing, count):
    stored = json.loads(RECORDED.read_text(encoding="utf-8"))
    if stored["version"] != 1:
        raise SystemExit(f"{RECORDED.name} has version {stored['version']}, not 1")
    chosen = [each for each in stored["recordings"] if each["pairing"] == pairing]
    recordings = [Recording(each, swap=True) for each in chosen]
    unswapped = [Recording(each, swap=False) for each in chosen]
    print(f"\n{pairing}, on {stored['machine']}")
    for each in recordings:
        p50 = judge(*each.values["p50"], Rule(None))
        spread = np.diff(np.log(each.values["p50"]), axis=0).std()
        print(f"- {each.count} rounds{' beside a hog' if each.hog else ''}:", end=" ")
        print(f"p50 {p50.change:+.2%} ({p50.low:+.2%} to {p50.high:+.2%}), deviation {spread:.2%}")
    print("\n| Case | Comparisons | Regressed | Confirmed | Unchanged | Covered | Median rounds |")
    print("|---|---|---|---|---|---|---|")
    family = {"p50": 0.03, "p90": 0.1, "cpu_per_request": 0.03, "rss": 0.03}
    row("Identical, p50 at 3%", recordings, {"p50": 0.03}, count)
    row("Identical, p50 at 1%", recordings, {"p50": 0.01}, count)
    row("Identical, p50 at 3%, sides as recorded", unswapped, {"p50": 0.03}, count // 10)
    row(f"Identical, {len(family)} metrics", recordings, family, count // 10)
    costly = [Recording(each, swap=True, costly=True) for each in chosen]
    row("Identical, costly starts, p50 at 3%", costly, {"p50": 0.03}, count)
    row("Identical, costly starts, p50 at 1%", costly, {"p50": 0.01}, count)
    row("Identical, p90 at 10% with rare faults", recordings, {"p90": 0.1}, count)
    row("2% rise, p50 at 1%", recordings, {"p50": 0.01}, count // 10, planted=0.02)
    row("10% rise, p50 at 3%", recordings, {"p50": 0.03}, count // 10, planted=0.1)


def rank_test(cap_share):
    def rejects(paths):
        rejected = np.zeros(paths.shape, dtype=bool)
        for count, level in looks(paths.shape[1], ALPHA):
            cap = max(1, int(count * cap_share))
            seen = paths[:, :count]
            below = np.take_along_axis(seen, np.argsort(np.abs(seen)), axis=1) <= 0
            score = below @ np.minimum(np.arange(1, count + 1), cap)
            rejected[:, count - 1] = score < excluded(count, cap, level)
        return rejected

    return rejects


def t_mixture(paths):
    """The scale-free Gaussian mixture martingale, with a unit prior on the effect size."""
    counts = np.arange(1, paths.shape[1] + 1)
    totals, squares = paths.cumsum(axis=1), (counts + 1) * np.square(paths).cumsum(axis=1)
    evidence = counts / 2 * np.log(squares / (squares - totals**2)) - np.log(counts + 1) / 2
    return (evidence > -np.log(ALPHA)) & (totals > 0)


def methods():
    """Why capped ranks: rival tests on synthetic noise, for a change beyond the threshold."""
    rng, shape = np.random.default_rng(0), (5000, 100)
    normal = rng.normal(size=shape)
    wild = normal + (rng.random(shape) < 0.1) * rng.normal(0, 30, shape)
    levels = 2 * normal + 10 * (rng.integers(2, size=shape) - rng.integers(2, size=shape))
    cases = [normal + 1, wild + 2, levels + 7]
    no_change = np.sign(normal) + rng.normal(0, 0.05, shape)
    print("\nRounds until 19 of 20 are found, and false alarms (2.5% allowed)\n")
    print(
        "| Method | Normal | One round in ten wild | Two levels | False alarms, two-valued noise |"
    )
    print("|---|---|---|---|---|")
    rivals = {
        "Capped signed ranks": rank_test(0.5),
        "Wilcoxon signed ranks": rank_test(1),
        "Sign test": rank_test(0),
        "t mixture": t_mixture,
    }
    for name, rejects in rivals.items():
        found = [np.maximum.accumulate(rejects(paths), axis=1).mean(axis=0) for paths in cases]
        cells = [str(np.argmax(by >= 0.95) + 1) if by[-1] >= 0.95 else "over 100" for by in found]
        print(f"| {name} | {' | '.join(cells)} | {rejects(no_change).any(axis=1).mean():.1%} |")


if __name__ == "__main__":
    tables = ["methods", "sliced", "sequential"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=tables)
    parser.add_argument("--comparisons", type=int, default=10_000)
    options = parser.parse_args()
    for table in [options.only] if options.only else tables:
        if table == "methods":
            methods()
        else:
            resampled(table, options.comparisons)
