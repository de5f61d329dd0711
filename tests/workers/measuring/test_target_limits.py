"""The spec's setup, pinning and limits, on this machine's own kernel."""

import os
import shutil
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

import psutil
import pytest
import yaml

from support.repos import Repo
from tailwatch.adapters.git.repository import Repository
from tailwatch.core import resources
from tailwatch.core.quantities import MINUTE, SECOND
from tailwatch.core.spec.file.document import SpecError
from tailwatch.core.spec.file.reader import parse_spec
from tailwatch_workers.hosts.agent_replies import Cpu
from tailwatch_workers.hosts.channel import HostError
from tailwatch_workers.hosts.confinement import Confinement
from tailwatch_workers.hosts.local import clean_local, local_host
from tailwatch_workers.hosts.roles import Hosts
from tailwatch_workers.measuring.builds.builder import Builder
from tailwatch_workers.measuring.common.context import NO_DEPENDENCIES
from tailwatch_workers.measuring.common.errors import CommitError
from tailwatch_workers.measuring.common.sides import InstalledSide
from tailwatch_workers.measuring.common.sources import Source
from tailwatch_workers.measuring.targets.cpu_placement import choose_cores, place
from tailwatch_workers.measuring.targets.lifecycle import TargetLauncher

SERVE = f"exec {resources.binary('tailwatch-test-server')} --listen $HOST:$PORT"
NOBODY = ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"]


@pytest.fixture
def root():
    if os.geteuid() != 0 or not shutil.which("sudo"):
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)("needs root and sudo")


@contextmanager
def leased(folder):
    try:
        with local_host(folder / "lease", folder / "cache", {"PATH": os.environ["PATH"]}) as host:
            yield host
    finally:
        clean_local(folder / "lease")


@pytest.fixture(params=["confined", "unconfined"])
def host(request, tmp_path):
    with leased(tmp_path) as host:
        Confinement(confine=request.param == "confined").apply(host, "local")
        yield host


def spec(target=None, **keys):
    text = yaml.safe_dump({"target": target or {"start": "x"}, "scenarios": {"s": None}} | keys)
    return parse_spec(text.encode(), "tailwatch.yml")


@contextmanager
def started(host, before="", **keys):
    source = Source(None, "c0ffee", spec({"start": f"echo $$ >pid; {before}\n{SERVE}"} | keys))
    placement = place(host.machine.cpus, 0, target=True, upstream=False)
    scenario, hosts = source.spec.scenarios["s"], Hosts(host, [host])
    Path(host.dir, "head").mkdir(exist_ok=True)
    stage = TargetLauncher(hosts, scenario, lambda _: placement, MINUTE, NO_DEPENDENCIES)
    with stage.start(InstalledSide(source, "head", {host: {}})) as running:
        yield running.endpoint


def process_of(host):
    return psutil.Process(int(Path(host.dir, "head/pid").read_text()))


def cgroups_of(pid):
    lines = Path(f"/proc/{pid}/cgroup").read_text().splitlines()
    ours = [line.split(":", 2)[1:] for line in lines if "/tailwatch-" in line]
    return [Path(f"/sys/fs/cgroup/{controllers}{path}") for controllers, path in ours]


@pytest.mark.all_cpus
def test_pinning_and_the_descriptor_limit_reach_the_target(host):
    node = host.machine.cpus[0].node
    with started(host, cores=1, numa_node=node, descriptor_limit=77):
        process = process_of(host)
        pinned = [cpu for cpu in host.machine.cpus if cpu.id in process.cpu_affinity()]
        assert len({(cpu.node, cpu.package, cpu.core) for cpu in pinned}) == 1
        assert process.rlimit(psutil.RLIMIT_NOFILE) == (77, 77)
        maps = Path(f"/proc/{process.pid}/numa_maps")
        assert not maps.exists() or f" bind:{node} " in maps.read_text()


def test_a_cpu_limit_throttles_the_whole_tree_and_its_cgroup_is_removed(host, root):
    with started(host, "(while :; do :; done) &", cpu_limit=0.05, memory_limit="1GiB") as target:
        groups = cgroups_of(process_of(host).pid)
        assert groups
        assert all(group.is_dir() for group in groups)
        first = host.sample_at(["head"])()
        last = host.sample_at(["head"], first.unix_ns + SECOND)()
        used = target.usage_in(last).cpu_ns - target.usage_in(first).cpu_ns
        assert 0 < used / (last.unix_ns - first.unix_ns) < 0.1
        assert target.capacity == 0.05
    assert not any(group.exists() for group in groups)


def test_a_target_over_its_memory_limit_is_killed_and_told_why(host, root):
    hog = "dd if=/dev/zero of=/dev/null bs=64M count=1"
    with started(host, hog, memory_limit="256MiB"):
        pass
    killed = pytest.raises(CommitError, match="was killed for passing its memory_limit")
    with killed, started(host, hog, memory_limit="16MiB"):
        pass


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"cores": 8000}, "asks for 8000 of the target host's cores"),
        ({"numa_node": 999}, "in NUMA node 999, and 0 are free"),
        ({"descriptor_limit": 2**30}, "limits cannot be applied here.*hard limit"),
    ],
)
def test_what_the_host_cannot_give_is_not_blamed_on_the_commit(host, keys, message):
    if "descriptor_limit" in keys and int(Path("/proc/sys/fs/nr_open").read_text()) >= 2**30:
        pytest.skip("this kernel allows any number of descriptors")
    with pytest.raises(HostError, match=message) as caught, started(host, **keys):
        pass
    assert caught.value.code == "unsuitable"


@pytest.mark.parametrize("may_sudo", [True, False])
def test_an_ordinary_user_needs_sudo_for_cgroups(root, may_sudo):
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        folder.chmod(0o755)
        agent = shutil.copy(resources.binary("tailwatch-agent"), folder)
        (folder / "sudoers").write_text("nobody ALL=(ALL) NOPASSWD: ALL\n" if may_sudo else "")
        (folder / "sudoers").chmod(0o440)
        # The rule exists only in this command's own mount namespace.
        script = f'mount --bind {folder}/sudoers /etc/sudoers && exec "$@"'
        command = ["unshare", "--mount", "sh", "-c", script, "sh", *NOBODY, agent, "supervise"]
        command += ["--millicpus=500", "--", "sh", "-c", "id -u; cat /proc/self/cgroup"]
        done = subprocess.run(command, cwd=folder, capture_output=True, text=True, timeout=60)
    if may_sudo:
        assert done.stdout.startswith("65534\n"), done.stderr
        name = done.stdout.split("/tailwatch-")[1].split()[0]
        assert not list(Path("/sys/fs/cgroup").glob(f"**/tailwatch-{name}"))
    else:
        assert (done.returncode, done.stdout) == (127, "")
        assert "needs root, sudo without a password, or a delegated cgroup" in done.stderr


@pytest.mark.parametrize(
    "keys", [{"cores": 0}, {"cpu_limit": "50%"}, {"memory_limit": 512}, {"descriptor_limit": 1.5}]
)
def test_a_senseless_limit_is_refused_by_name(keys):
    with pytest.raises(SpecError, match=next(iter(keys))):
        spec({"start": "x"} | keys)


def test_cores_are_whole_and_in_one_node_where_they_fit():
    # Two nodes of four cores, each with two threads that are numbered eight apart.
    cpus = [Cpu(id=n, core=n % 4, package=n % 8 // 4, node=n % 8 // 4) for n in range(16)]
    free = place(cpus, 1, target=True, upstream=False).target
    assert sorted(choose_cores(cpus, free, 2, None)) == [2, 3, 10, 11]
    assert sorted(choose_cores(cpus, free, None, 1)) == [4, 5, 6, 12, 13, 14]
    assert len(choose_cores(cpus, free, 6, None)) == 12
    assert choose_cores(cpus, free, None, None) == free
    with pytest.raises(HostError, match="3 are free"):
        choose_cores(cpus, free, 4, 1)


def test_setup_runs_once_for_each_lease_and_recipe_and_keys_the_build(tmp_path):
    repo, log = Repo(tmp_path / "repo"), tmp_path / "log"
    commit = repo.commit("Begin", {"file": ""})

    def build(host, setup):
        recipe = spec(setup=f"echo {setup} >>{log}", build=f"echo build >>{log}")
        builds = Builder(Hosts(host, [host]), NO_DEPENDENCIES)
        builds.tree_of(Source(Repository.containing(repo.path), commit, recipe))

    with leased(tmp_path) as host:
        for setup in ("a", "a", "b"):
            build(host, setup)
    with leased(tmp_path) as host:
        build(host, "a")
        with pytest.raises(CommitError, match=r"(?s)the setup exited with status 3.*no compiler"):
            build(host, "no compiler; exit 3; echo")
    assert log.read_text().split() == ["a", "build", "b", "build", "a"]
