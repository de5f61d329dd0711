"""Exit statuses, which other CI systems gate on."""

from tailwatch.core.verdict import Verdict

PASSED = 0
REGRESSED = 1
FAILED = 2


def status_for(verdict: Verdict | None, *, strict: bool = False, suspect: bool = False) -> int:
    if verdict is Verdict.REGRESSED:
        return REGRESSED
    if verdict is Verdict.FAILED or suspect or (strict and verdict is Verdict.INCONCLUSIVE):
        return FAILED
    return PASSED
