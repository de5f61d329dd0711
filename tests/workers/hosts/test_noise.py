import os

import pytest

from tailwatch_workers.hosts import noise
from tailwatch_workers.hosts.local import local_host

CPU = "devices/system/cpu"
TUNED = {
    f"{CPU}/smt/active": 0,
    f"{CPU}/cpu0/cpufreq/scaling_governor": "performance",
    f"{CPU}/cpu1/cpufreq/scaling_governor": "performance",
    f"{CPU}/intel_pstate/no_turbo": 1,
    f"{CPU}/cpu0/cpuidle/state1/latency": 2,
    f"{CPU}/cpu0/cpuidle/state1/disable": 0,
    f"{CPU}/cpu0/cpuidle/state2/latency": 170,
    f"{CPU}/cpu0/cpuidle/state2/disable": 1,
    f"{CPU}/cpu0/thermal_throttle/core_throttle_count": 0,
    "fs/cgroup/cpu.max": "max 100000",
    "fs/cgroup/cpu/cpu.cfs_quota_us": -1,
}


@pytest.fixture
def survey(tmp_path, monkeypatch):
    monkeypatch.setattr(noise, "STEAL_WINDOW_SECONDS", 0)

    def survey(files, ticks=((0, 1000), (0, 1100))):
        for name, value in files.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(f"{value}\n")
        with local_host(tmp_path / "lease", tmp_path, {"PATH": os.environ["PATH"]}) as host:
            host.machine.cpus = host.machine.cpus[:1]
            host.cpu_ticks = iter(ticks).__next__
            return {each.name: each for each in noise.noise_sources(host, str(tmp_path))}

    return survey


def test_a_tuned_host_is_quiet(survey):
    assert [each.noisy for each in survey(TUNED).values()] == [False] * 6


@pytest.mark.parametrize(
    ("file", "value", "name", "state"),
    [
        (f"{CPU}/smt/active", 1, "SMT", "on"),
        (f"{CPU}/cpu1/cpufreq/scaling_governor", "powersave", "Frequency governor", "powersave"),
        (f"{CPU}/intel_pstate/no_turbo", 0, "Turbo", "on"),
        (f"{CPU}/cpu0/cpuidle/state2/disable", 0, "C-states", "170 µs"),
        (f"{CPU}/cpu0/thermal_throttle/core_throttle_count", 4, "Throttling", "4 times"),
        ("fs/cgroup/cpu.max", "50000 100000", "Throttling", "quota"),
        ("fs/cgroup/cpu/cpu.cfs_quota_us", 50000, "Throttling", "quota"),
    ],
)
def test_each_source_is_found_alone(survey, file, value, name, state):
    (found,) = (each for each in survey(TUNED | {file: value}).values() if each.noisy)
    assert found.name == name
    assert state in found.state
    assert found.advice


def test_a_virtual_machine_hides_most_of_it_but_shows_steal(survey):
    found = survey({}, ticks=[(0, 1000), (20, 1100)])
    assert found["Frequency governor"].noisy is found["C-states"].noisy is None
    assert found["Steal"].noisy
    assert found["Steal"].state == "20.0% now, 1.8% since boot"
