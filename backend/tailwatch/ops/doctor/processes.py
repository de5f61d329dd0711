"""Checks of Redis, and of the processes that report to it."""

import redis

from tailwatch.adapters import heartbeats
from tailwatch.adapters.redis_client import redis_client
from tailwatch.ops.doctor.outcomes import Outcomes, cause, ok, problem

_SAME_REDIS = "If one is running, read its log, and check that it has the same REDIS_URL."


def check_redis() -> Outcomes:
    try:
        redis_client().set("tailwatch:doctor", 1, ex=1)
    except redis.AuthenticationError as error:
        yield problem(f"Redis refuses: {cause(error)}", "Correct the password in REDIS_URL.")
    except redis.ResponseError as error:
        yield problem(
            f"Redis refuses writes: {cause(error)}",
            "Point REDIS_URL at a primary, not a replica, and check that it has free memory. "
            "Emptying it loses no work.",
        )
    except redis.RedisError as error:
        yield problem(
            f"Cannot connect: {cause(error)}",
            "Start Redis, or correct the host and port in REDIS_URL.",
        )
    else:
        yield ok("Redis accepts writes.")


def check_workers() -> Outcomes:
    workers = [each for each in heartbeats.alive() if each.role == "worker"]
    served = {queue for each in workers for queue in each.queues}
    if idle := [queue for queue in heartbeats.QUEUES if queue not in served]:
        yield problem(
            f"No worker serves these queues: {', '.join(idle)}.",
            "Start `celery --app=tailwatch_workers.tasks worker --pool=threads "
            f"--queues={','.join(idle)}`. {_SAME_REDIS}",
        )
    yield ok(f"Every queue has a worker. Workers running: {len(workers)}.")


def check_scheduler() -> Outcomes:
    if count := sum(each.role == "scheduler" for each in heartbeats.alive()):
        yield ok(f"Schedulers running: {count}.")
    else:
        yield problem(
            "No scheduler is running, so no commit is noticed, no job is retried and no expired "
            "lease is destroyed.",
            f"Start `python -m tailwatch_workers.scheduler`. {_SAME_REDIS}",
        )
