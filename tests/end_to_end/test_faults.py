"""A short fault run on two machines. bench_faults.py has the long one."""

from support.faults import fault_run


def test_nothing_is_lost_while_workers_redis_postgresql_and_slack_fail(tmp_path):
    with fault_run(tmp_path, seed=1, leases=3) as run:
        outcome = run.play(runs=10, faults=8)
    assert {promise: why for promise, why in outcome.broken.items() if why} == {}
    assert outcome.counts["Runs of pushes, finished"] == 10
    assert outcome.counts["Findings"] == 2
    assert outcome.counts["Messages that Slack refused"] > 0
