from tailwatch.core.quantities import MILLISECOND, SECOND
from tailwatch_workers.measuring.load.start_delay import LONGEST_NS, SHORTEST_NS, StartDelay


def late_windows(lead, needs):
    """Which windows begin late, on a host that needs this long for each."""
    late = []
    for window, needed in enumerate(needs):
        if needed > lead.ns:
            late.append(window)
            lead.was_late(needed - lead.ns)
        else:
            lead.was_on_time()
    return late


def test_one_slow_start_is_soon_forgotten():
    lead = StartDelay()
    assert late_windows(lead, [300 * MILLISECOND] + [MILLISECOND] * 7) == [0]
    assert lead.ns == SHORTEST_NS


def test_a_host_that_is_always_slow_loses_few_windows_and_never_a_repeat():
    late = late_windows(StartDelay(), [300 * MILLISECOND] * 1000)
    assert len(late) <= 10
    assert not {window + step for window in late for step in (1, 2, 3)} & set(late)


def test_it_has_a_limit():
    lead = StartDelay()
    lead.was_late(3600 * SECOND)
    assert lead.ns == LONGEST_NS
