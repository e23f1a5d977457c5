"""Errors that a user can act on. The command line prints them without a traceback."""

import re

# An option and any value that it is shown with. A whole command in backticks stays as it is.
_OPTION = re.compile(
    r"`mudflow [^`]*`|(?<![^\s(])--(?P<name>[a-z]+(?:-[a-z]+)*)(?![\w-]|\.\w)"
    r"(?: '(?P<key>[^'=]*)=(?P<pair>[^']*)'"
    r"| (?P<value>1|none|acquisition|training|xgboost|mlp|phate|h5ad)\b)?"
)
_KEYWORDS = {"set": "settings", "name": "names"}


class MudflowError(Exception):
    """Says which file, what was found, and what to do.

    As text it names Python's keywords. Its `message` names the command line's options.
    """

    @property
    def message(self) -> str:
        """For the command line, for result folders, and to quote in another error."""
        return super().__str__()

    def __str__(self) -> str:
        return _OPTION.sub(_as_keyword, self.message)


def _as_keyword(found: re.Match[str]) -> str:
    if not found["name"]:
        return found[0]
    keyword = _KEYWORDS.get(found["name"], found["name"].replace("-", "_"))

    def literal(text: str) -> str:
        return text if text.isdigit() else repr(text)

    if found["key"] is not None:
        return f"`{keyword}={{{literal(found['key'])}: {found['pair']!r}}}`"
    return f"`{keyword}={literal(found['value'])}`" if found["value"] else f"`{keyword}`"


def needs_extra(what: str, extra: str) -> str:
    """mudflow is on no package index, so installing it by name would fetch something else."""
    extras = ",".join(dict.fromkeys(["app", extra]))
    return (
        f"{what} needs mudflow's `{extra}` extra. In your copy of mudflow's folder, run "
        f'`uv tool install ".[{extras}]"` or `pip install ".[{extra}]"`, as you first did.'
    )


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
