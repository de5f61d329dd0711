"""The base of every error whose message is written for the user."""


class TailwatchError(Exception):
    """Something the user can act on. Commands print the message without a traceback."""
