"""What can end a call to the SDK."""


class Leave(SystemExit):
    """Not a failure: the trial is complete, stopped, paused or about to be cloned.

    `except Exception` lets it pass, and a script that doesn't catch it exits with 0.
    """

    __module__ = "cultivar"


class Error(Exception):
    """The trial can't go on as it is: a variable is malformed, a restore was ignored, or the agent refused or is gone."""

    __module__ = "cultivar"


class AgentGone(Error):
    """The agent closed the connection."""
