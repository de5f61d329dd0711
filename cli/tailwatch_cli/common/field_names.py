"""The API's errors name its own fields. A command shows the option that was typed instead."""

import re
from collections.abc import Mapping

from tailwatch.core.errors import TailwatchError

# The fields whose parameter is not simply their own name, without a final "s" or "_seconds".
_PARAMETERS = {
    "token": "token_file",
    "variables": "var",
    "files": "module",
    "baseline": "commit",
    "event": "on",
    "spec_source.repository": "spec_repo",
    "spec_source.folder": "spec_folder",
    "max_rps_by_url": "max_rps",
}
# The place before each problem, as `core.validation.explain` writes it.
_PLACE = re.compile(r"(?:^|(?<=; ))(?:item \d+ of )?([a-z_]+)(\.\S+| in item \d+ of \w+)?(?=: )")


class InvalidRequestError(TailwatchError):
    """The server refused a value."""


def with_option_names(message: str, typed: Mapping[str, str]) -> str:
    """`typed` has what one types for each of the command's parameters, such as --email."""

    def rename(place: re.Match[str]) -> str:
        field = place[1]
        aliases = _PARAMETERS.get(place[0], ""), _PARAMETERS.get(field, "")
        names = field, *aliases, field.removesuffix("_seconds").removesuffix("s")
        return next((typed[name] for name in names if name in typed), place[0])

    return _PLACE.sub(rename, message)
