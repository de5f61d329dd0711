"""The `static` fleet, with a lab standing in for the operator's machines."""

from pathlib import Path

import psutil
import pytest

from support.lab import ModuleLease, key_pair, lab
from support.services import wait_until
from tailwatch.core.quantities import MINUTE
from tailwatch_workers.hosts.channel import HostError
from tailwatch_workers.hosts.ssh import Client, Endpoint


@pytest.fixture(scope="module")
def owned(tmp_path_factory):
    with lab(tmp_path_factory.mktemp("lab")) as owned:
        owned.identity = owned.home / "my identity"
        owned.identity.touch(0o600)
        owned.identity.write_text(owned.private_key)
        yield owned


def machine(host):
    return {"address": host.address, "port": host.port, "host_key": host.host_key}


def static(owned, folder, machines=None, **variables):
    target, first, second = map(machine, owned.outputs.hosts)
    defaults = {
        "machines": machines or [{"target": target, "generators": [first]}, {"target": second}],
        "bastion": machine(owned.outputs.bastion),
        "user": "root",
        "identity_file": str(owned.identity),
    }
    return ModuleLease("static", folder, **defaults | variables)


def traces(owned):
    """Every machine's keys, holder and lease folders."""
    keys = {path: path.read_text() for path in owned.home.glob("*/.ssh/*")}
    return keys, [*owned.home.glob("*/.tailwatch/holder"), *owned.home.glob("*/.tailwatch/*/*")]


@pytest.fixture(autouse=True)
def leaves_no_trace(owned):
    before = traces(owned)
    yield
    assert traces(owned) == before


def test_machines_behind_a_bastion_are_held_used_and_given_back(owned, tmp_path):
    with static(owned, tmp_path) as lease:
        with lease.connect() as hosts:
            assert [host.places.address for host in hosts.all] == ["198.18.0.2", "198.18.0.3"]
            argv = ["sh", "-c", "echo $$ >pid; exec sleep 300"]
            hosts.target.spawn("build", argv, deadline_ns=5 * MINUTE, detached=True)
            pid = Path(hosts.target.dir, "pid")
            build = psutil.Process(int(wait_until(lambda: pid.exists() and pid.read_text())))

        rival = static(owned, tmp_path)
        with pytest.raises(RuntimeError, match=f"is held by lease {lease.id}"), rival:
            pass
        assert lease.id in (owned.home / "target/.tailwatch/holder").read_text()
        assert build.is_running()

        with static(owned, tmp_path, slot=1) as neighbour, neighbour.connect() as hosts:
            assert hosts.generators == [hosts.target]
            assert "198.18.0.4/24" in hosts.target.shell("address", "ip -brief address")

        bastion, other = owned.outputs.bastion, owned.outputs.hosts[2]
        with Client(lease.private_key) as client:
            gate = Endpoint("bastion", bastion.address, bastion.port, "root", bastion.host_key)
            via = client.connect(gate, None, 0, print)
            assert via.run("echo in").output == ""
            with pytest.raises(HostError, match="open failed"):
                client.connect(
                    Endpoint("x", other.address, 22, "root", other.host_key), via, 0, print
                )
    assert not build.is_running()
    with pytest.raises(HostError, match="does not accept"), lease.connect(patience=0):
        pass


def test_a_machine_reached_directly_is_taken_over_once_its_hold_lapses(owned, tmp_path):
    options = {"machines": [{"target": machine(owned.outputs.bastion)}], "bastion": None}
    with static(owned, tmp_path, **options) as abandoned:
        with abandoned.connect() as hosts:
            folder = Path(hosts.target.dir)
        assert "expiry-time=" in (owned.home / "bastion/.ssh/authorized_keys").read_text()
        holder = owned.home / "bastion/.tailwatch/holder"
        version, lease_id, _, work_dir = holder.read_text().split()
        holder.write_text(f"{version} {lease_id} 1 {work_dir}\n")
        with static(owned, tmp_path, **options) as lease, lease.connect():
            assert not folder.exists()
            with pytest.raises(HostError, match="does not accept"), abandoned.connect(patience=0):
                pass


def test_a_wrong_host_key_fails_the_apply_and_the_lease_can_still_end(owned, tmp_path):
    impostor = machine(owned.outputs.hosts[0]) | {"host_key": key_pair()[1]}
    lease = static(owned, tmp_path, [{"target": impostor}])
    with pytest.raises(RuntimeError, match="Host key verification failed"):
        lease.apply()
    lease.destroy()


@pytest.mark.parametrize(
    ("variables", "message"),
    [({"slot": 2}, "must not be more than 2"), ({"generators": 2}, "2 generator hosts are wanted")],
)
def test_too_few_machines_are_refused(owned, tmp_path, variables, message):
    with pytest.raises(RuntimeError, match=message), static(owned, tmp_path, **variables):
        pass
