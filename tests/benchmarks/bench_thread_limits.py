"""How long an alert waits behind another project's endpoint that hangs.

Compares the worker's `ThreadLimiter` with a plain `ThreadPoolExecutor` for the queue, which is how
Celery's thread pool works. Both have the same number of threads.
"""

import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from threading import Event

from tailwatch_workers.worker.thread_limits import OutboundCall, ThreadLimiter

THREADS = 6
STUCK_DELIVERIES = 30
# A real call gives up later than this, so the real wait is longer in proportion.
HANG_SECONDS = 1


def seconds_until_alert(run):
    sent, over = Event(), Event()
    with ThreadPoolExecutor(THREADS) as pool:
        for number in range(STUCK_DELIVERIES):
            hang = partial(over.wait, HANG_SECONDS)
            pool.submit(run, number, hang, OutboundCall("hook", "shop"))
        began = time.monotonic()
        pool.submit(run, "alert", sent.set, OutboundCall("slack", "blog"))
        sent.wait()
        waited = time.monotonic() - began
        over.set()
    return waited


def main():
    limiter = ThreadLimiter()
    limiter.configure(THREADS, ["deliver"])
    plain = seconds_until_alert(lambda key, step, call: step())
    limited = seconds_until_alert(partial(limiter.run, "deliver"))
    print(f"Behind {STUCK_DELIVERIES} calls that hang for {HANG_SECONDS} s, an alert waited:")
    print(f"  {plain:.3f} s with a plain pool")
    print(f"  {limited:.3f} s with the limiter")


if __name__ == "__main__":
    main()
