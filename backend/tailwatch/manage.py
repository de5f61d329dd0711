"""Django's management commands: `python -m tailwatch.manage COMMAND`."""

from django.core.management import execute_from_command_line

from tailwatch.adapters.startup import use_settings
from tailwatch.core.errors import TailwatchError

if __name__ == "__main__":
    use_settings()
    try:
        execute_from_command_line()
    except TailwatchError as error:
        raise SystemExit(str(error)) from None
