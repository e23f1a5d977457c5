"""FlowJo's other file formats, and how to get from each to one that is read."""

import re
from pathlib import Path

from mudflow.core.errors import InputError
from mudflow.formats.xml import read_head

_RESAVE = "Open it in FlowJo 10, check the gates, and save it as a workspace (.wsp)."
_EXPORT = "export each population as an FCS or CSV file and train on those files."


def refuse_other_versions(path: Path) -> None:
    """Looks at the bytes, since FlowJo 7.5 wrote XML that does not parse."""
    head = read_head(path, 8192)
    suffix = path.suffix.casefold()
    if suffix == ".flowjo":
        raise InputError(
            f"{path.name} is a FlowJo 11 file, and only FlowJo 10 workspaces (.wsp) are read. "
            f"Use the FlowJo 10 workspace it came from, or in FlowJo 11 {_EXPORT}"
        )
    if head.startswith(b"PK\x03\x04"):
        raise InputError(
            f"{path.name} is a zip archive. If it is an ACS file, end its name in .acs. "
            f"If it is from FlowJo 11, {_EXPORT}"
        )
    root = re.search(rb"<Workspace\s[^>]*", head)
    release = re.search(rb'\sflowJoVersion="(\d{1,3})\b', root[0]) if root else None
    mac_xml = root and not release and re.search(rb'\sversion="[23]\.', root[0])
    if suffix == ".jo" or head.startswith(b"FlowJo") or mac_xml:
        raise InputError(f"{path.name} is from FlowJo 9 or earlier for the Mac. {_RESAVE}")
    if release and int(release[1]) < 10:
        raise InputError(f"{path.name} is from FlowJo {int(release[1])}. {_RESAVE}")
