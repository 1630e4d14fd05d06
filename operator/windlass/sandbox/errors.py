"""The one exception that callers of the sandbox have to handle."""


class SandboxError(Exception):
    """The sandbox could not do what was asked. The message is written for the user."""
