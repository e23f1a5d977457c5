"""Taking samples out of a folder, and putting them back."""

from collections.abc import Sequence
from pathlib import Path

from msgspec.structs import replace

from mudflow.core.errors import InputError
from mudflow.core.progress import Progress
from mudflow.core.text import listed
from mudflow.result_store.fingerprints import source_of
from mudflow.result_store.folder import write_run
from mudflow.result_store.register import read_register, write_register
from mudflow.result_store.summary import drop_summary
from mudflow.result_store.upkeep import COMMAND, changing
from mudflow.runs.gate import Asked, GatingRun, bring_up_to_date
from mudflow.runs.gate_settings import settings_for
from mudflow.signoff.history import SampleReadmitted, SampleWithdrawn, append, signature


def set_withdrawn(
    folder: Path, names: Sequence[str], reviewer: str, progress: Progress, *, withdrawn: bool
) -> GatingRun:
    act = (SampleWithdrawn if withdrawn else SampleReadmitted)(*signature(reviewer))
    with changing(folder) as before:
        settings, register = settings_for(folder, before, None, {}), read_register(folder, before)
        entries, state = register.entries, "present" if withdrawn else "withdrawn"
        places = {each.name: at for at, each in enumerate(entries) if each.state == state}
        if unknown := [name for name in names if name not in places]:
            kind = "sample" if withdrawn else "withdrawn sample"
            raise InputError(
                f"{folder} has no {kind} {unknown[0]!r}. It has: {listed(places) or 'none'}."
            )
        drop_summary(folder)
        write_run(folder, COMMAND, {**before, "finished": False})
        lacking = []
        for at in dict.fromkeys(places[name] for name in names):
            entry = entries[at]
            entries[at] = replace(entry, state="withdrawn" if withdrawn else "present", failure="")
            if entry.key:
                append(folder, entry.key, act)
            if not withdrawn and not source_of(entry.input):
                lacking.append(entry.name)
        write_register(folder, register)
        run = bring_up_to_date(folder, before, settings, [], Asked(), progress)
    if lacking:
        run.notes.append(
            f"The files of {listed(lacking)} have moved. Gate them from where they are."
        )
    return run
