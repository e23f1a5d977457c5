"""Tubes that are there to set up the instrument or the gates, not to be gated themselves."""

import re
from collections.abc import Mapping

_TUBE_KEYWORDS = ("TUBE NAME", "TUBENAME", "GROUPNAME")
_KINDS = {
    "an FMO control": r"fmos?|fluorescence minus one",
    "an unstained control": r"un ?stain(ed)?|no ?stain|non ?stained",
    "a compensation control": (
        r"comp(ensation)? ?(controls?|ctrls?|beads?)|single ?(stain(ed|s)?|colou?rs?)"
        r"|stained control|reference (group|controls?)"
    ),
}
# FlowJo puts any file with "comp" in its name in the Compensation group.
_ACCIDENTAL_MEMBER = re.compile(r"comp(ensated|l|ound|ar|et|os|r|act|ut)", re.IGNORECASE)


def control_reason(
    name: str, keywords: Mapping[str, str], in_compensation_group: bool
) -> str | None:
    """Why a tube looks like a control, without quoting its keywords."""
    labels = {"name": name} | {f"{key} keyword": keywords.get(key, "") for key in _TUBE_KEYWORDS}
    for source, label in labels.items():
        words = re.sub(r"[^a-z]+", " ", re.sub(r"(FMO)", r" \1 ", label).casefold())
        for kind, pattern in _KINDS.items():
            if re.search(rf"\b({pattern})\b", words):
                return f"its {source} marks it as {kind}"
    if in_compensation_group and not _ACCIDENTAL_MEMBER.search(name + keywords.get("$FIL", "")):
        return "it is in the workspace's Compensation group"
    return None
