import threading
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import pytest
import redis
from django.db import connection
from django.utils import timezone

from support.rows import make_project
from tailwatch.apps.common.steps import ClaimLostError, claimed
from tailwatch.apps.projects.models import Project

pytestmark = pytest.mark.django_db(transaction=True)
LONG_AGO = timedelta(hours=1)


@pytest.fixture
def queue(settings):
    with redis.Redis.from_url(settings.REDIS_URL) as client:
        client.flushall()
        yield client


@pytest.fixture
def due(queue):
    project = make_project()
    project.wake()
    return project


def test_a_row_at_rest_or_due_later_cannot_be_claimed():
    project = make_project()
    project.wake(timedelta(hours=1))
    with claimed(Project, project.id) as claim:
        assert claim is None


def test_of_many_workers_one_gets_the_step(due):
    together = threading.Barrier(8, timeout=60)

    def work(_):
        together.wait()
        with claimed(Project, due.id) as claim:
            together.wait()
        connection.close()
        return claim is not None

    with ThreadPoolExecutor(8) as pool:
        assert sum(pool.map(work, range(8))) == 1


def test_a_worker_whose_heartbeat_stopped_is_replaced_and_can_write_no_more(due):
    with claimed(Project, due.id) as first:
        Project.objects.update(heartbeat_at=timezone.now() - LONG_AGO)
        with claimed(Project, due.id) as second:
            assert (second.row.epoch, second.row.unfinished_steps) == (2, 2)
            second.store(poll_error="second")
        with pytest.raises(ClaimLostError):
            first.store(poll_error="first")
    assert Project.objects.get().poll_error == "second"


def test_a_wake_during_a_step_brings_another(due, queue):
    with claimed(Project, due.id):
        queue.flushall()
        due.wake()
    assert queue.llen("default") == 1
    with claimed(Project, due.id) as claim:
        assert claim is not None


def test_a_step_that_crashes_is_due_again_later(due):
    with pytest.raises(RuntimeError), claimed(Project, due.id):
        raise RuntimeError
    due.refresh_from_db()
    assert (due.heartbeat_at, due.unfinished_steps) == (None, 1)
    assert due.due_at > due.created_at + timedelta(seconds=1)


def test_a_message_that_redis_lost_is_sent_again_but_not_at_every_tick(due, queue):
    queue.flushall()
    Project.announce_due()
    assert queue.llen("default") == 0
    Project.objects.update(announced_at=timezone.now() - LONG_AGO)
    Project.announce_due()
    assert queue.llen("default") == 1


def test_a_flood_of_nudges_sends_one_message_and_one_during_a_step_brings_another(queue):
    project = make_project()
    for _ in range(20):
        project.wake_unless_due()
    assert queue.llen("default") == 1
    with claimed(Project, project.id):
        project.wake_unless_due()
    with claimed(Project, project.id) as claim:
        assert claim is not None
