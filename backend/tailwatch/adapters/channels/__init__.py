"""The kinds of alert channel. Each module here but `base` has a `KIND`, and is discovered."""

from tailwatch.adapters.channels.base import ChannelKind
from tailwatch.discovery import import_all


def discover() -> dict[str, ChannelKind]:
    kinds = [module.KIND for module in import_all(__name__, skip="base")]
    return {kind.name: kind for kind in kinds}


CHANNEL_KINDS = discover()
