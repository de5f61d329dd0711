"""Hosts over SSH, on the lab's sshds."""

import os
import re
import shutil
import subprocess
import threading
import time
from datetime import timedelta
from pathlib import Path

import psutil
import pytest

from support.lab import cut_off, ip, key_pair, lab, leftovers, restore
from support.services import wait_until
from tailwatch.core import resources
from tailwatch.core.quantities import MINUTE
from tailwatch_workers.hosts import binaries
from tailwatch_workers.hosts.channel import HostError


@pytest.fixture(scope="module")
def lease(tmp_path_factory):
    with lab(tmp_path_factory.mktemp("lab"), generators=1) as lease:
        yield lease
    assert leftovers(lease.id) == []
    assert not lease.home.exists()


def refusal(lease, **options):
    with pytest.raises(HostError) as caught, lease.connect(**{"patience": 0} | options):
        pass
    return caught.value


def start_sleeper(host, name, **options):
    script = f"echo $$ >{name}.pid; exec sleep 300"
    host.spawn(name, ["sh", "-c", script], deadline_ns=5 * MINUTE, **options)
    pid_file = Path(host.dir, f"{name}.pid")
    return psutil.Process(int(wait_until(lambda: pid_file.exists() and pid_file.read_text())))


def test_the_lab_has_no_way_out_and_only_a_loopback_way_in(lease):
    assert lease.outputs.bastion.address.startswith("127.")
    for host in ("bastion", "target", "generator-1"):
        assert [line.split()[0] for line in ip(lease.id, host, "route").splitlines()] == [
            "198.18.0.0/24"
        ]
    own = [each.address for addresses in psutil.net_if_addrs().values() for each in addresses]
    assert "198.18.0.1" not in own


def test_each_host_is_its_own_and_files_survive_the_trip(lease):
    content = os.urandom(3_000_000)
    with lease.connect() as hosts:
        assert [host.name for host in hosts.all] == ["target", "generator-1"]
        for host in hosts.all:
            assert f"{host.places.address}/24" in host.shell("address", "ip -brief address")
        hosts.target.write(hosts.target.dir / "blob", content)
        assert hosts.target.read(hosts.target.dir / "blob", len(content)) == content
        assert "CHECKPOINT_DISABLE" not in hosts.target.machine.env


def test_binaries_are_shipped_once(lease):
    def inodes():
        with lease.connect() as hosts:
            return [Path(hosts.target.places.binaries, n).stat().st_ino for n in binaries.NAMES]

    assert inodes() == inodes()


@pytest.mark.parametrize("impostor", ["the bastion", "target"])
def test_a_wrong_host_key_is_refused(lease, impostor):
    outputs = lease.outputs.model_copy(deep=True)
    (outputs.hosts[0] if impostor == "target" else outputs.bastion).host_key = key_pair()[1]
    error = refusal(lease, outputs=outputs)
    assert re.match(f"cannot reach {impostor} .* its host key is not", str(error))
    assert error.code == "unsuitable"


def test_another_leases_key_is_refused(lease):
    assert "does not accept the lease's key" in str(refusal(lease, private_key=key_pair()[0]))


def test_a_booting_host_is_waited_for(lease):
    keys = lease.home / "target/.ssh/authorized_keys"
    hidden = keys.rename(keys.with_name("hidden"))
    said = []

    def finish_booting(message):
        said.append(message)
        hidden.rename(keys)

    with lease.connect(report=finish_booting) as hosts:
        assert hosts.target.shell("echo", "echo up") == "up"
    assert len(said) == 1
    assert said[0].startswith("Waiting for target")


def test_a_host_that_is_cut_off_is_noticed_and_can_be_taken_over(lease, monkeypatch):
    try:
        with monkeypatch.context() as patch:
            patch.setenv("TAILWATCH_SSH_TIMEOUT_SECONDS", "3")
            with lease.connect() as hosts:
                sleeper = start_sleeper(hosts.target, "attached")
                cut_off(lease.id, "target")
                began = time.monotonic()
                with pytest.raises(HostError, match="lost the connection to target") as caught:
                    hosts.target.wait("attached", 5 * MINUTE)
                assert caught.value.code == "lost"
                assert time.monotonic() - began < 30
                assert hosts.generators[0].shell("echo", "echo here") == "here"
            assert refusal(lease).code == "lost"
            (problem,) = lease.clean()
            assert problem.startswith("target was not cleaned")
    finally:
        restore(lease.id, "target")
    with lease.connect():
        assert not sleeper.is_running()


def test_disconnecting_interrupts_a_wait(lease):
    with lease.connect() as hosts:
        sleeper = start_sleeper(hosts.target, "interrupted")
        threading.Timer(0.1, hosts.disconnect).start()
        with pytest.raises(HostError, match="was cancelled"):
            hosts.target.wait("interrupted", 5 * MINUTE)
    wait_until(lambda: not sleeper.is_running())


def test_a_detached_process_outlives_the_connection_but_not_the_cleaning(lease):
    with lease.connect() as hosts:
        build = start_sleeper(hosts.target, "build", detached=True)
        server = start_sleeper(hosts.target, "server")
    wait_until(lambda: not server.is_running())
    assert build.is_running()
    bystander = Path(hosts.target.dir.parent, "not ours")
    bystander.touch()
    assert lease.clean() == []
    assert not build.is_running()
    assert list(bystander.parent.iterdir()) == [bystander]
    assert lease.clean() == []


def test_a_login_script_that_prints_is_named(lease):
    script = lease.home / "target/.bashrc"
    script.write_text("echo Welcome\n")
    try:
        assert "a login script that prints" in str(refusal(lease))
    finally:
        script.unlink()


def provide(home, arch, change):
    folder = home / "binaries" / arch
    folder.mkdir(parents=True)
    for name in binaries.NAMES:
        (folder / name).write_bytes(change(resources.binary(name).read_bytes()))
    return folder


def test_another_architecture_gets_its_own_binaries_or_a_refusal(tmp_path, monkeypatch):
    monkeypatch.setenv("TAILWATCH_HOME", str(tmp_path))
    with pytest.raises(HostError, match=f"host is riscv64.* in {tmp_path}/binaries/riscv64"):
        binaries.binaries_for("riscv64")
    folder = provide(tmp_path, "riscv64", lambda elf: elf[:18] + b"\xf3\0")
    assert binaries.binaries_for("riscv64") == [folder / name for name in binaries.NAMES]
    shutil.copy(resources.binary("tailwatch-load"), folder)
    with pytest.raises(HostError, match="tailwatch-load is not a program for riscv64"):
        binaries.binaries_for("riscv64")


def test_a_binary_that_cannot_run_on_the_host_is_named(lease, tmp_path, monkeypatch):
    monkeypatch.setenv("TAILWATCH_HOME", str(tmp_path))
    provide(tmp_path, os.uname().machine, lambda elf: elf[:64])
    assert "tailwatch-agent does not run on target" in str(refusal(lease))


@pytest.mark.parametrize("name", binaries.NAMES)
def test_binaries_need_no_more_than_debian_12_has(name):
    """Its glibc is 2.36, and those of Debian 13 and Ubuntu 24.04 are newer."""
    command = ["readelf", "--dynamic", "--version-info", resources.binary(name)]
    needs = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    libraries = set(re.findall(r"NEEDED.*\[(lib\w+)", needs))
    assert libraries <= {"libc", "libm", "libgcc_s"}
    assert max(map(int, re.findall(r"GLIBC_2\.(\d+)", needs)), default=0) <= 36


def test_a_lab_takes_itself_down_at_its_expiry(tmp_path):
    with lab(tmp_path, generators=1, lifetime=timedelta(seconds=8)) as brief:
        assert leftovers(brief.id)
        wait_until(lambda: not brief.home.exists())
        wait_until(lambda: not leftovers(brief.id))
