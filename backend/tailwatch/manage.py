"""Django's management commands: `python -m tailwatch.manage COMMAND`."""

from django.core.management import execute_from_command_line

from tailwatch.errors import TailwatchError
from tailwatch.site.startup import use_settings

if __name__ == "__main__":
    use_settings()
    try:
        execute_from_command_line()
    except TailwatchError as error:
        raise SystemExit(str(error)) from None
