"""A FlowJo 10 workspace: its samples, and the gates on each."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from sys import intern

from mudflow.core.errors import InputError
from mudflow.formats.flowjo.controls import control_reason
from mudflow.formats.flowjo.parameters import READABLE_DERIVED, Parameters
from mudflow.formats.flowjo.populations import read_gating
from mudflow.formats.flowjo.versions import refuse_other_versions
from mudflow.formats.xml import Element, attribute, find, find_all, read_xml, tag_of
from mudflow.gates.gating import Gating


@dataclass(frozen=True)
class DerivedParameter:
    """A column of the CSV file at `uri`, or without one the event's number."""

    name: str
    uri: str | None
    column: str


@dataclass(frozen=True, eq=False)
class WorkspaceSample:
    """A sample as the workspace knows it.

    `keywords` (upper-case names) is FlowJo's copy of the file's, and may hold patients' names.
    `control` says why it looks like a compensation control, an unstained tube or an FMO tube.
    """

    sample_id: str
    name: str
    groups: tuple[str, ...]
    gating: Gating = field(repr=False)
    keywords: Mapping[str, str] = field(repr=False)
    control: str | None = None
    uri: str = field(default="", repr=False)
    derived: tuple[DerivedParameter, ...] = field(default=(), repr=False)


@dataclass(frozen=True)
class Workspace:
    path: Path
    samples: tuple[WorkspaceSample, ...]
    template: Element | None = field(default=None, repr=False)  # all of it, if it has no samples


def read_workspace(path: Path | str) -> Workspace:
    """Read the workspace alone. `locate_samples` finds its FCS files."""
    path = Path(path)
    refuse_other_versions(path)
    samples: list[WorkspaceSample] = []

    def take(element: Element) -> None:
        """Samples are read as they arrive, since XML takes ten times its size in memory."""
        if list(map(tag_of, element.iterancestors())) == ["SampleList", "Workspace"]:
            samples.append(_read_sample(element))
            element.clear()

    try:
        root = read_xml(path, "Sample", take)
    except ValueError as fault:
        raise InputError(
            f"Cannot read {path.name}: {fault}. Correct it in FlowJo and save it again."
        ) from None
    if tag_of(root) != "Workspace":
        raise InputError(
            f"{path.name} is not a FlowJo workspace: its XML starts with <{tag_of(root)}>. "
            "Give a .wsp file saved by FlowJo 10, or give a Gating-ML file with --gates."
        )
    groups: dict[str, list[str]] = defaultdict(list)
    controls = set()
    for group in find_all(root, "Groups/GroupNode"):
        name, role = attribute(group, "name"), attribute(find(group, "Group"), "role")
        for member in find_all(group, "Group/SampleRefs/SampleRef"):
            groups[attribute(member, "sampleID")].append(name)
            if name == "Compensation" or role.endswith(".compensation"):
                controls.add(attribute(member, "sampleID"))
    if not samples:
        if find(root, "Groups/GroupNode/Subpopulations/*") is None:
            raise InputError(
                f"{path.name} holds no samples and no gates. Add the FCS files to it in FlowJo, "
                "gate them, and save it as a workspace."
            )
        return Workspace(path, (), root)
    grouped = (
        replace(
            each,
            groups=tuple(dict.fromkeys(groups.get(each.sample_id, ()))),
            control=control_reason(each.name, each.keywords, each.sample_id in controls),
        )
        for each in samples
    )
    return Workspace(path, tuple(grouped))


def _read_sample(element: Element) -> WorkspaceSample:
    data_set, node = find(element, "DataSet"), find(element, "SampleNode")
    if node is None:
        raise ValueError(f"the sample on line {element.sourceline} has no SampleNode")
    keywords = {
        intern(keyword.get("name", "").strip().upper()): intern(keyword.get("value", "").strip())
        for keyword in find_all(element, "Keywords/Keyword")
    }
    sample_id = attribute(data_set, "sampleID") or attribute(node, "sampleID")
    name = attribute(node, "name") or f"sample {sample_id}"
    derived = tuple(
        DerivedParameter(
            attribute(parameter, "name"),
            attribute(parameter, "importFile") if kind == "importCsv" else None,
            attribute(parameter, "columnIndex", "0"),
        )
        for parameter in find_all(element, "DerivedParameters/DerivedParameter")
        if (kind := attribute(parameter, "type")) in READABLE_DERIVED
    )
    return WorkspaceSample(
        sample_id,
        name,
        (),
        read_gating(node, Parameters(element, keywords)),
        keywords,
        None,
        attribute(data_set, "uri"),
        derived,
    )
