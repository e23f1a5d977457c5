"""The names under which structures are stored in models and result folders.

msgspec stores a field under its attribute's name. To rename the attribute, keep the stored name
with `msgspec.field(name=...)`. A name leaves `stored_names.txt` only with a migration.
"""

from pathlib import Path

import msgspec
from msgspec import inspect

from mudflow.assay import Assay
from mudflow.discovery.pipeline import Settings
from mudflow.export.ledger import Ledger
from mudflow.model.file import _Manifest
from mudflow.model.migration import _Outline
from mudflow.plots.rendering import SamplePlots
from mudflow.quality.space import Signal
from mudflow.result_store.fingerprints import Fingerprint
from mudflow.result_store.records import Record
from mudflow.result_store.register import Register
from mudflow.result_store.sign_off import EditFile
from mudflow.signoff.history import Act, Approval
from mudflow.study.failures import Failure

STORED = {
    "model": _Manifest,
    "baseline-signal": Signal,
    "placed-gate": _Outline,
    "record": Record,
    "plots": SamplePlots,
    "fingerprint": Fingerprint,
    "failure": Failure,
    "assay": Assay,
    "discovery-settings": Settings,
    "edits": EditFile,
    "approval": Approval,
    "history": Act,
    "register": Register,
    "ledger": Ledger,
}


def structures(kind, place, seen):
    """A line for each structure under `kind`: where it is first met, its tag and its names."""
    if isinstance(kind, inspect.StructType | inspect.DataclassType):
        if kind.cls in seen:
            return
        seen.add(kind.cls)
        if getattr(kind, "tag", None):
            place += f"[{kind.tag_field}={kind.tag}]"
        yield f"{place}: {' '.join(field.encode_name for field in kind.fields)}"
        for field in kind.fields:
            yield from structures(field.type, f"{place}.{field.encode_name}", seen)
    elif isinstance(kind, inspect.EnumType):
        yield f"{place}: {' '.join(member.value for member in kind.cls)}"
    elif isinstance(kind, inspect.Type | tuple):
        for part in kind if isinstance(kind, tuple) else msgspec.structs.astuple(kind):
            yield from structures(part, place, seen)


def stored_names():
    seen = set()
    return [
        line
        for place, kind in STORED.items()
        for line in structures(inspect.type_info(kind), place, seen)
    ]


def test_stored_names_are_the_listed_ones():
    listed = Path(__file__).with_name("stored_names.txt").read_text()
    assert stored_names() == listed.splitlines()
