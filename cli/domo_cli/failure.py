"""How a command fails."""


class Failure(Exception):
    """Its text says what is wrong and what to do. It is shown without a traceback, and `domo` exits with 1."""
