import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from support.services import wait_until
from tailwatch_workers.worker import thread_limits
from tailwatch_workers.worker.thread_limits import OutboundCall, ThreadLimiter

QUEUES = ("measure", "terraform", "deliver", "reap", "default")


class Worker:
    """A pool of threads that takes messages in order, as Celery's does."""

    def __init__(self, pool, threads, queues):
        self.limiter, self.pool = ThreadLimiter(), pool
        self.limiter.configure(threads, queues)
        self.gate, self.begun, self.done = threading.Event(), [], []

    def receive(self, queue, key, *, is_long=False, call=None):
        def step():
            self.begun.append(key)
            if is_long:
                self.gate.wait(120)
            self.done.append(key)

        taken = self.pool.submit(self.limiter.run, queue, key, step, call)
        wait_until(lambda: taken.done() or key in self.begun)


@pytest.fixture
def worker(request):
    threads, queues = getattr(request, "param", (10, QUEUES))
    with ThreadPoolExecutor(threads) as pool:
        worker = Worker(pool, threads, queues)
        yield worker
        worker.gate.set()


@pytest.mark.parametrize("worker", [(5, QUEUES), (10, QUEUES), (40, QUEUES)], indirect=True)
def test_long_steps_leave_threads_for_deliveries_and_the_reaper(worker):
    for number in range(50):
        worker.receive(QUEUES[number % 2], number, is_long=True)
    worker.receive("deliver", "alert")
    worker.receive("reap", "lease")
    wait_until(lambda: set(worker.done) == {"alert", "lease"})
    worker.gate.set()
    wait_until(lambda: len(worker.done) == 52)


@pytest.mark.parametrize("worker", [(4, ["measure"])], indirect=True)
def test_a_worker_of_one_queue_gives_it_every_thread(worker):
    for number in range(4):
        worker.receive("measure", number, is_long=True)
    assert worker.begun == [0, 1, 2, 3]


def test_a_step_that_is_announced_again_waits_once(worker):
    for key in [*range(6), *3 * ["late"], "last"]:
        worker.receive("measure", key, is_long=True)
    assert worker.begun == list(range(6))
    worker.gate.set()
    worker.pool.shutdown()
    assert sorted(worker.done, key=str) == [*range(6), "last", "late"]


def test_a_step_that_crashes_gives_its_thread_back(worker):
    for number in range(20):
        assert worker.limiter.run("measure", number, lambda: 1 / 0)


# What `tailwatch up` runs: deliveries can have three of its threads.
embedded = pytest.mark.parametrize("worker", [(6, QUEUES[1:])], indirect=True)


@embedded
def test_an_endpoint_has_one_thread_and_the_projects_other_channels_go_on(worker):
    for number in range(10):
        worker.receive("deliver", number, is_long=True, call=OutboundCall("hook", "shop"))
    worker.receive("deliver", "alert", call=OutboundCall("slack", "shop"))
    wait_until(lambda: worker.done == ["alert"])
    assert worker.begun == [0, "alert"]
    worker.gate.set()
    wait_until(lambda: len(worker.done) == 11)


@embedded
def test_a_project_with_many_slow_endpoints_leaves_a_thread_to_others(worker):
    for number in range(10):
        worker.receive("deliver", number, is_long=True, call=OutboundCall(number, "shop"))
    worker.receive("deliver", "alert", call=OutboundCall("slack", "blog"))
    wait_until(lambda: worker.done == ["alert"])


@embedded
def test_endpoints_known_to_be_slow_leave_a_thread_whoever_has_them(worker, monkeypatch):
    slow = [OutboundCall(number, f"project {number}") for number in range(10)]
    monkeypatch.setattr(thread_limits, "SLOW_SECONDS", 0)
    for call in slow:
        worker.limiter.run("deliver", "first try", lambda: None, call)
    for call in slow:
        worker.receive("deliver", call.endpoint, is_long=True, call=call)
    worker.receive("deliver", "alert", call=OutboundCall("slack", "blog"))
    wait_until(lambda: worker.done == ["alert"])
    worker.gate.set()
    wait_until(lambda: len(worker.done) == 11)
