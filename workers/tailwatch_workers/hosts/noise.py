"""Finds the settings and conditions on a host that make timings noisy."""

import time
from collections.abc import Sequence

from tailwatch.apps.fleets.report import NoiseSource
from tailwatch_workers.hosts.host import Host

# Waking from a deeper C-state than this takes a noticeable share of a fast request.
MAX_WAKE_US = 10
NOTABLE_STEAL = 0.01
STEAL_WINDOW_SECONDS = 1

# Each line is a key and the distinct values of some files, so the output is short on any machine.
_SURVEY = """
cpu=$1/devices/system/cpu
say() { key=$1; shift; echo "$key" $(cat "$@" 2>/dev/null | sort -u | head -n 20); }
say smt "$cpu/smt/active"
say governor "$cpu"/cpu[0-9]*/cpufreq/scaling_governor
say boost "$cpu/cpufreq/boost"
say no_turbo "$cpu/intel_pstate/no_turbo"
say thermal "$cpu"/cpu[0-9]*/thermal_throttle/*_throttle_count
echo wake_us $(for state in "$cpu"/cpu[0-9]*/cpuidle/state*; do
  if grep -qsx 0 "$state/disable"; then cat "$state/latency"; fi
done | sort -u)
cgroups=$(grep -E '^[0-9]+:(|.*\\<cpu\\>.*):' /proc/self/cgroup | cut -d: -f3-)
echo quota $(for own in $cgroups; do
  while :; do
    cut -d' ' -f1 "$1/fs/cgroup$own/cpu.max" "$1/fs/cgroup/cpu$own/cpu.cfs_quota_us" || true
    case $own in /*) own=${own%/*} ;; *) break ;; esac
  done
done 2>/dev/null)
"""


def noise_sources(host: Host, sysfs: str = "/sys") -> list[NoiseSource]:
    stolen_before, ticks_before = host.cpu_ticks()
    lines = (line.split() for line in host.shell("noise", _SURVEY, sysfs).splitlines())
    found = {words[0]: words[1:] for words in lines if words}
    time.sleep(STEAL_WINDOW_SECONDS)
    stolen, ticks = host.cpu_ticks()
    return [
        _smt(host, found.get("smt", [])),
        _governor(found.get("governor", [])),
        _boost(found.get("boost", []), found.get("no_turbo", [])),
        _c_states(_numbers(found.get("wake_us", []))),
        _throttling(_numbers(found.get("thermal", [])), _numbers(found.get("quota", []))),
        _steal((stolen - stolen_before) / max(1, ticks - ticks_before), stolen / max(1, ticks)),
    ]


def _numbers(words: Sequence[str]) -> list[int]:
    return [int(word) for word in words if word.isdecimal()]


def _source(name: str, state: str, noisy: bool, advice: str) -> NoiseSource:
    return NoiseSource(name=name, state=state, noisy=noisy, advice=advice if noisy else "")


def _hidden(name: str) -> NoiseSource:
    return NoiseSource(name=name, state="not visible from this host", noisy=None, advice="")


def _smt(host: Host, active: list[str]) -> NoiseSource:
    cpus = host.machine.cpus
    on = active == ["1"] or len({(cpu.package, cpu.core) for cpu in cpus}) < len(cpus)
    advice = "Threads of a core slow each other. Write off to /sys/devices/system/cpu/smt/control."
    return _source("SMT", "on" if on else "off", on, advice)


def _governor(governors: list[str]) -> NoiseSource:
    if not governors:
        return _hidden("Frequency governor")
    advice = "The CPU's frequency changes with its load. Run: cpupower frequency-set -g performance"
    return _source("Frequency governor", ", ".join(governors), governors != ["performance"], advice)


def _boost(boost: list[str], no_turbo: list[str]) -> NoiseSource:
    if not boost and not no_turbo:
        return _hidden("Turbo")
    on = boost == ["1"] or no_turbo == ["0"]
    advice = (
        "The CPU's frequency changes with its temperature. Turn off cpufreq/boost or set "
        "intel_pstate/no_turbo."
    )
    return _source("Turbo", "on" if on else "off", on, advice)


def _c_states(wake_us: list[int]) -> NoiseSource:
    if not wake_us:
        return _hidden("C-states")
    advice = f"An idle core wakes late. Run: cpupower idle-set -D {MAX_WAKE_US + 1}"
    state = f"the deepest takes {max(wake_us)} µs to wake"
    return _source("C-states", state, max(wake_us) > MAX_WAKE_US, advice)


def _throttling(thermal: list[int], quotas: list[int]) -> NoiseSource:
    causes = {}
    if any(thermal):
        causes[f"a core overheated {max(thermal)} times since boot"] = "Improve the cooling."
    if quotas:
        causes["a cgroup has a CPU quota"] = (
            "Remove the quota, because it pauses every process under it."
        )
    state = "; ".join(causes) or "none seen"
    return _source("Throttling", state, bool(causes), " ".join(causes.values()))


def _steal(now: float, since_boot: float) -> NoiseSource:
    advice = (
        "Other virtual machines take this machine's CPU time. Use a dedicated or "
        "compute-optimised type."
    )
    state = f"{now:.1%} now, {since_boot:.1%} since boot"
    return _source("Steal", state, max(now, since_boot) > NOTABLE_STEAL, advice)
