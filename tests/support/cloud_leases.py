"""Leases of the built-in cloud modules, stepped as a worker steps them."""

from build_tools import providers
from tailwatch.apps.common.steps import claimed
from tailwatch.apps.fleets.models import Fleet, Lease
from tailwatch_workers.leases import provisioner
from tailwatch_workers.leases.lifecycle import advance_lease


def use_real_providers(monkeypatch, settings, folder):
    settings.TERRAFORM = str(providers.terraform())
    settings.HOME = settings.ARTIFACTS = folder
    for name, value in providers.offline_env(folder).items():
        monkeypatch.setenv(name, value)
    monkeypatch.setenv("TF_PLUGIN_CACHE_DIR", str(folder / "providers"))
    # The stand-ins boot nothing, and their made-up addresses must not be dialled.
    monkeypatch.setattr(provisioner, "clean", lambda *_: [])


def requested_lease(module, variables, generators=1):
    fleet = Fleet.objects.create(
        name=f"cloud-{Fleet.objects.count()}",
        module=module,
        generators=generators,
        variables=variables | {"allowed_cidrs": ["203.0.113.7/32"]},
    )
    lease = Lease.reserve(fleet, None)
    lease.request()
    return lease


def step(lease):
    try:
        with claimed(Lease, lease.id) as claim:
            advance_lease(claim)
    finally:
        lease.refresh_from_db()


def release(lease):
    lease.release()
    step(lease)
