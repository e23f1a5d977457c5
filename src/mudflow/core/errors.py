"""Errors that a user can act on. The command line prints them without a traceback."""


class MudflowError(Exception):
    """Says which file, what was found, and what to do."""


class InputError(MudflowError):
    """A file or an option cannot be used."""


class ChannelError(InputError):
    """A sample's channels do not match what is needed."""


class CompensationError(InputError):
    """There is no single right way to compensate a sample."""


class ModelError(MudflowError):
    """A model file is damaged, or is not one that this release reads."""


class OutputError(MudflowError):
    """Results cannot be written where they were asked for."""


class FileInUseError(OutputError):
    """Windows does not let a file be replaced while another program has it open."""


class OutdatedTableError(OutputError):
    """The work was saved, but a table could not be renewed, as when it is open in Excel."""


class WorkerError(MudflowError):
    """The processes or the cluster that should do the work cannot."""
