"""What can end a call to the client."""


class ClientError(Exception):
    """The search was refused, or can't be reached or read. The message is the plugin's."""

    __module__ = "cultivar"


class ExperimentFailed(ClientError):
    """The Experiment has failed. The message has the first failed trial's cause and the end of its output."""

    __module__ = "cultivar"
