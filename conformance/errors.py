"""What can go wrong that is no verdict on a queue. The command line turns each into a message and exit code 2."""


class QueuespecError(Exception):
    """The run could not be made. The message names the cause."""


class InputError(QueuespecError):
    """A file, an option or a target's name is unusable, or a tool that it needs is missing."""


class AdapterError(QueuespecError):
    """The adapter died, hung or broke the protocol."""
