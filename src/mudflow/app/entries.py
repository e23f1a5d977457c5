"""What the page is told of a cohort's samples without reading their events."""

import hashlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from mudflow.app.root import Root
from mudflow.core.tree import PopulationTree
from mudflow.model.model import Model
from mudflow.plots.wording import sample_labels, typeset
from mudflow.predict.doubts import uninherited
from mudflow.result_store.records import Record, read_failures, read_records, record_path
from mudflow.result_store.sign_off import approval_of, history_of
from mudflow.signoff.history import history_path

_NO_RESULT = {"revision": "", "edits": 0, "approval": None, "events": 0, "counts": []}
_NO_GATES: dict[str, list[object]] = {"doubts": [], "sources": []}


def revision_of(record: Record) -> str:
    """A gate can move without any event crossing it, and that is a change too."""
    parts = record.made_with, record.shown, record.edits_hash
    return hashlib.sha256(ascii(parts).encode()).hexdigest()[:16]


def analysed_events(record: Record) -> int:
    """Fewer than the file has, where unsteady stretches were dropped above all gates."""
    for row in record.statistics:
        if isinstance(count := row["count"], int) and count:
            return round(100 * count / float(row["percent_of_total"] or 100))
    return record.events


class Entries:
    """A sample's entry is kept while its files are unchanged. Its lists follow the model's tree."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._kept: dict[str, tuple[str, object, dict[str, Any]]] = {}

    def all(self, root: Root, model: Model, run: Mapping[str, Any]) -> list[dict[str, Any]]:
        """Files that failed come first, then flagged samples. Approving one does not move it."""
        gated = [self.one(model, run, name) for name in read_records(self._folder)]
        failed = [
            _without_result(each.name, "failed", root.for_page(each.reason), each.info)
            for each in read_failures(run)
        ]
        entries = [*failed, *sorted(gated, key=lambda each: each["verdict"] == "pass")]
        labels = sample_labels([each["name"] for each in entries])
        return [{**each, "label": label} for each, label in zip(entries, labels, strict=True)]

    def one(self, model: Model, run: Mapping[str, Any], name: str) -> dict[str, Any]:
        key, status, entry = self._kept.get(name, ("", None, {}))
        if status != (now := self._status(run, name, key)):
            record = read_records(self._folder)[name]
            # Each file's status is taken before it is read, so that no change is missed.
            now = (*now[:2], self._status(run, name, record.key)[2])
            entry = self._entry(model, run, name, record)
            self._kept[name] = record.key, now, entry
        return entry

    def _status(self, run: Mapping[str, Any], name: str, key: str) -> tuple[object, ...]:
        paths = record_path(self._folder, name), history_path(self._folder, key)
        found = (path.stat() if path.exists() else None for path in paths)
        return run.get("made_with"), *(each and (each.st_ino, each.st_mtime_ns) for each in found)

    def _entry(
        self, model: Model, run: Mapping[str, Any], name: str, record: Record
    ) -> dict[str, Any]:
        if record.made_with != run.get("made_with", record.made_with):
            reason = "It has yet to be gated with this folder's new model."
            return _without_result(name, "waiting", reason, record.info)
        placements, tree = dict(record.placements), model.tree
        doubts = {path: each.doubt for path, each in placements.items() if each.doubt is not None}
        own = uninherited(model.sequence.steps, doubts)
        sources: dict[object, str] = {e.population: "edited" for e in record.edits if not e.gates}
        sources |= {path: each.source for path, each in placements.items()}
        return {
            "name": name,
            "scheme": record.made_with,
            "verdict": record.review.verdict,
            "revision": revision_of(record),
            "edits": len(record.edits),
            "approval": approval_of(self._folder, record),
            "info": record.info,
            "events": analysed_events(record),
            "counts": [row["count"] for row in record.statistics],
            "doubts": [round(own[path], 3) if path in own else None for path in tree],
            "sources": [sources.get(path) for path in tree],
        }


def _without_result(name: str, verdict: str, reason: str, info: object) -> dict[str, Any]:
    about = {"name": name, "verdict": verdict, "reason": reason, "info": info}
    return {**about, **_NO_RESULT, **_NO_GATES}


def sample_details(
    root: Root, folder: Path, record: Record, tree: PopulationTree
) -> dict[str, Any]:
    assay, history = record.assay, history_of(folder, record)
    edits, undone = (
        [{"text": e.note().text, "reviewer": e.reviewer, "time": e.time} for e in each]
        for each in (history.edits, history.undone)
    )
    return {
        "revision": revision_of(record),
        "file": root.plain(record.input.path or ""),
        "reasons": record.review.reasons,
        "notes": [root.for_page(note) for note in record.notes],
        "statistics": [
            {"path": path, **{k: v for k, v in row.items() if k not in record.info}}
            for path, row in zip(tree, record.statistics, strict=True)
        ],
        "edits": edits,
        "undone": undone,
        "assay": assay
        and {
            "name": assay.name,
            "statements": assay.statements,
            "clouds": assay.clouds,
            "measures": [
                {
                    "name": each.name,
                    "value": typeset(each.value_text),
                    "range": typeset(each.range_text),
                    "status": each.status,
                    "detail": each.detail,
                }
                for each in assay.measures
            ],
        },
    }
