"""What a run changed in a folder."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from mudflow.core.text import counted, listed
from mudflow.result_store.records import Record
from mudflow.result_store.sign_off import approval_of
from mudflow.runs.gate_members import Member


@dataclass
class Changes:
    """Samples go by their names. `replaced` have left the folder, as their files now hold other
    events. `renamed` maps old names to new. `stale` have lost their approval's validity."""

    added: list[str] = field(default_factory=list)
    gated_again: list[str] = field(default_factory=list)
    replaced: list[str] = field(default_factory=list)
    renamed: dict[str, str] = field(default_factory=dict)
    stale: list[str] = field(default_factory=list)
    outdated_exports: list[str] = field(default_factory=list)

    @classmethod
    def of(
        cls,
        folder: Path,
        members: Sequence[Member],
        before: Mapping[str, Record],
        after: Mapping[str, Record],
    ) -> "Changes":
        """The records go by key."""
        changes = cls()
        for member in members:
            old, new = before.get(member.entry.key), after.get(member.entry.key)
            if new and not old:
                changes.added.append(new.name)
            elif old and not new and member.replaced:
                changes.replaced.append(old.name)
            elif old and new:
                if old.name != new.name:
                    changes.renamed[old.name] = new.name
                if (old.recipe, old.version) != (new.recipe, new.version):
                    changes.gated_again.append(new.name)
                approval = old.shown != new.shown and approval_of(folder, old)
                if approval and not approval.stale:
                    changes.stale.append(new.name)
        return changes

    def notes(self, folder: Path) -> Iterator[str]:
        """Those that the user may not have meant."""
        if self.replaced:
            yield f"Replaced, as their files now hold other events: {listed(self.replaced)}."
        if self.renamed:
            yield f"Renamed: {listed(f'{old} to {new}' for old, new in self.renamed.items())}."
        if self.stale:
            yield f"{counted(len(self.stale), 'approval')} became stale: {listed(self.stale)}."
        for kind in self.outdated_exports:
            yield f"{folder / kind} is out of date. Add --export {kind} to renew it."


def standing_notes(members: Sequence[Member], *, whole: bool) -> Iterator[str]:
    """About samples that the run left alone. `whole` says that it was meant to cover them all."""
    if kept := [each.entry.name for each in members if each.replaced and each.present]:
        yield (
            "A file now holds other events. The earlier sample was corrected or approved, so it "
            f"stays: {listed(kept)}. Gate its own file from where that is now, or withdraw it."
        )
    if left := [each.entry.name for each in members if each.given and not each.present]:
        yield f"Left out, as they were withdrawn: {listed(left)}. See `mudflow withdraw --undo`."
    absent = [each.entry.name for each in members if each.present and not each.found]
    if absent and whole:
        yield f"Left as they are, since their files were not found: {listed(absent)}."
