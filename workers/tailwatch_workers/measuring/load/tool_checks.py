"""Installs and checks other load tools before anything is measured."""

from collections.abc import Callable, Mapping

from tailwatch.core.metrics.names import metric_named, split_name
from tailwatch.core.spec.load import Load
from tailwatch.core.spec.scenario import Scenario
from tailwatch.drivers.model import LATENCIES
from tailwatch_workers.hosts.host import Host
from tailwatch_workers.measuring.common.errors import GeneratorError
from tailwatch_workers.measuring.common.sources import Source
from tailwatch_workers.measuring.load.tool_files import send_files
from tailwatch_workers.measuring.load.tool_runs import is_installed, program_of

HostsFor = Callable[[Load], list[Host]]


def prepare_tools(
    scenarios: Mapping[str, Scenario],
    head: Source,
    hosts_for: HostsFor,
    set_up: Callable[[Host], object],
) -> None:
    for name, scenario in scenarios.items():
        _require_mergeable(name, scenario, hosts_for)
        for load in scenario.load:
            if load.tool is None:
                continue
            for host in hosts_for(load):
                send_files(host, load.tool, head)
                if not is_installed(host, load.tool):
                    set_up(host)
                if not is_installed(host, load.tool):
                    raise GeneratorError(
                        f"Scenario {name} needs {program_of(load.tool)}, which is not on "
                        f"{host.name}. Install it there, or in the spec's setup."
                    )


def _require_mergeable(name: str, scenario: Scenario, hosts_for: HostsFor) -> None:
    for metric in scenario.watch.rules():
        subject, plain = split_name(metric)
        if plain not in LATENCIES or metric_named(plain).quantile is None:
            continue
        loads = [load for load, _ in scenario.senders_of(subject) if load.kind == "requests"]
        blind = [load.tool for load in loads if load.tool and not load.tool.logs_samples]
        if blind and (runs := sum(len(hosts_for(load)) for load in loads)) > 1:
            or_log = "" if blind[0].driver.samples is None else ", or set samples: true"
            raise GeneratorError(
                f"Scenario {name} watches {metric}, but {blind[0].name} gives no samples, so the "
                f"percentiles of its {runs} runs cannot be merged. Watch one named load with "
                f"hosts: 1{or_log}."
            )
