"""Terraform's stand-in, for tests that run a module with both."""

from build_tools import providers


def opentofu_path():
    return providers.opentofu()
