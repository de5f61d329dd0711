"""The kinds of alert channel. Each module here but `base` has a `KIND`, and is discovered."""

from importlib import import_module
from pkgutil import iter_modules

from tailwatch.adapters.channels.base import ChannelKind


def discover() -> dict[str, ChannelKind]:
    names = [module.name for module in iter_modules(__path__) if module.name != "base"]
    kinds = [import_module(f"{__name__}.{name}").KIND for name in names]
    return {kind.name: kind for kind in kinds}


CHANNEL_KINDS = discover()
