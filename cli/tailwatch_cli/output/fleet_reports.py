"""Fleets and their checks, as text for people."""

from collections.abc import Iterator
from typing import Any

from tailwatch.apps.fleets.report import FleetReport, IdenticalBuilds
from tailwatch.core.units import format_value


def describe_fleet(fleet: dict[str, Any]) -> str:
    used = fleet["this_month"]
    month = f"{used['vm_hours']:.2f}{_of(fleet['monthly_vm_hours'])} VM hours"
    if used["cost"] is not None or fleet["monthly_cost"] is not None:
        month += f", cost {used['cost'] or 0:.2f}{_of(fleet['monthly_cost'])}"
    leases = f"{len(fleet['leases'])} of {fleet['max_leases']} leases"
    lines = [f"{fleet['name']}\t{fleet['module']} ({fleet['tool']})\t{leases}\t{month} this month"]
    if fleet["over_budget"]:
        lines.append(f"  No run can start: {fleet['over_budget']}.")
    for lease in fleet["leases"]:
        lines.append(f"  {lease['id']}\t{lease['project'] or '(a check)'}\t{_status(lease)}")
    return "\n".join(lines)


def _of(limit: float | None) -> str:
    return "" if limit is None else f" of {limit:g}"


def _status(lease: dict[str, Any]) -> str:
    if lease["stuck"]:
        return f"CANNOT BE DESTROYED: {' '.join(lease['destroy_error'].split())[:300]}"
    if lease["released"]:
        return "being destroyed"
    return f"{'warm' if lease['idle_since'] else lease['state']}, expires {lease['expires_at']}"


def describe_check(stored: object) -> str:
    report, lines = FleetReport.model_validate(stored), []
    for host in report.hosts:
        roles = f" ({' and '.join(host.roles)})" if len(host.roles) > 1 else ""
        lines.append(f"{host.name}{roles}: {host.machine_class}, kernel {host.kernel}")
        if host.confinement:
            lines.append(f"  {host.confinement}")
        for source in host.noise:
            mark, advice = ("noisy", f". {source.advice}") if source.noisy else ("", "")
            lines.append(f"  {mark:5}  {source.name}: {source.state}{advice}")
    if report.identical_builds:
        lines.append(
            "\nTailwatch's test server was compared with itself, so any change here is noise:"
        )
    for each in report.identical_builds:
        lines += _describe_noise(each)
    return "\n".join(lines)


def _describe_noise(noise: IdenticalBuilds) -> Iterator[str]:
    p50 = noise.p50
    manner = "sliced rounds" if p50.pairing == "sliced" else "rounds of whole trials"
    sees = "" if noise.resolution is None else f"; can detect a change of {noise.resolution:.1%}"
    value = format_value(p50.head, p50.unit)
    yield f"  {p50.rounds} {manner}: p50 {value}, {p50.estimate_text()}{sees}"
    yield from (f"    {warning}" for warning in noise.warnings)
