"""Head alone. A comparison turns into this when no earlier commit can serve as its base."""

from tailwatch.apps.runs.models import RunKind
from tailwatch_workers.runs.kinds.comparison import ComparisonRun


class MeasurementRun(ComparisonRun, name=RunKind.MEASUREMENT):
    def follow_up(self) -> None:
        """Nothing follows, since there is no base to have regressed from."""
