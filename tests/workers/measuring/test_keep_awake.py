import os
import subprocess

import psutil
import pytest

from support.services import wait_until
from tailwatch.core import resources

NOBODY = 65534


@pytest.mark.all_cpus
def test_without_root_it_spins_only_at_idle_priority_on_its_own_cpu():
    cpu = min(os.sched_getaffinity(0))
    # By descriptor, since an ordinary user may not be able to enter the checkout.
    with resources.binary("tailwatch-agent").open("rb") as program:
        process = subprocess.Popen(
            ["taskset", "-c", str(cpu), f"/proc/self/fd/{program.fileno()}", "keep-awake"],
            pass_fds=[program.fileno()],
            user=NOBODY if os.geteuid() == 0 else None,
            start_new_session=True,
            stdout=subprocess.PIPE,
            text=True,
        )
    with process:
        try:
            manner = process.stdout.readline().strip()
            if manner != "spinning" and not os.environ.get("CI"):
                pytest.skip(f"this machine's quota or rights make it {manner}")
            (thread,) = (t.id for t in psutil.Process(process.pid).threads() if t.id != process.pid)
            wait_until(lambda: os.sched_getscheduler(thread) == os.SCHED_IDLE)
            assert os.sched_getaffinity(thread) == {cpu}
        finally:
            process.kill()
