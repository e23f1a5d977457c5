"""Taking samples out of a workspace, so that a copy tells nothing of them."""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Set

from lxml.etree import _Element as Element

from mudflow.core.text import counted
from mudflow.formats.flowjo.folders import folded, uri_parts
from mudflow.formats.xml import attribute, tag_of

ALL_SAMPLES = "All Samples"
# What could be a name, a date or a case number: shorter words and numbers are everywhere.
_TELLING = re.compile(r"(?=.*[^\W\d_]).{3,}|.{5,}")
_WORDS = re.compile(r"[^\W_]+"), re.compile(r"[^\W_]+(?:[_-][^\W_]+)+")
_SPOKEN_OF = {"Layout": "layout", "Table": "table", "GroupNode": "group", "Script": "script"}
_NEEDED = ("SampleList", "Columns", "Cytometers")


def private_words(samples: Iterable[Element]) -> set[str]:
    """The words of these samples' names, files and keywords."""
    texts = set[str]()
    for sample in samples:
        texts.add(attribute(sample.find("SampleNode"), "name"))
        texts.update(uri_parts(attribute(sample.find("DataSet"), "uri"))[-1:])
        texts.update(each.get("value", "") for each in sample.iterfind("Keywords/Keyword"))
    return _words(texts)


def prune(root: Element, kept: Collection[str], private: Set[str]) -> list[str]:
    """Keep these samples, and only what has none of the `private` words that they lack."""
    samples = root.findall("SampleList/Sample")
    ids = {sample: attribute(sample.find("DataSet"), "sampleID") for sample in samples}
    gone = {sample_id for sample_id in ids.values() if sample_id not in kept}
    _remove(sample for sample in samples if ids[sample] in gone)
    private = private - _words(_texts(root.iterfind("SampleList/Sample")))

    def tells(element: Element) -> bool:
        parts = (pair for each in element.iter() for pair in each.items())
        return any(key.casefold() == "sampleid" and value in gone for key, value in parts) or (
            not private.isdisjoint(_words(_texts([element])))
        )

    for element in root.iterfind(".//*[@outputFile]"):
        if not private.isdisjoint(_words([element.get("outputFile", "")])):
            element.set("outputFile", "")
    groups = root.findall("Groups/GroupNode")
    with_members = [group for group in groups if group.find(".//SampleRef") is not None]
    _remove(filter(tells, root.findall("Groups//SampleRef") + root.findall("Groups//Criteria/*")))
    dropped = [group for group in with_members if group.find(".//SampleRef") is None]
    for part in (part for part in root if tag_of(part) not in _NEEDED):
        dropped += [each for each in part if each not in dropped and tells(each)]
        for key, value in part.items():
            if not private.isdisjoint(_words([value])):
                part.set(key, "")
    dropped = [each for each in dropped if each.get("name") != ALL_SAMPLES]
    _remove(dropped)
    disowned = {each.get("name") for each in dropped if each in groups}
    for element in root.iter():
        if element.get("owningGroup", ALL_SAMPLES) in disowned:
            element.set("owningGroup", "")
    if root.get("curGroup") in disowned:
        root.set("curGroup", ALL_SAMPLES)
    counts = Counter(["other sample"] * len(gone))
    counts.update(_SPOKEN_OF[tag] for tag in map(tag_of, dropped) if tag in _SPOKEN_OF)
    return [counted(count, noun) for noun, count in counts.items()]


def _texts(elements: Iterable[Element]) -> set[str]:
    parts = (part for element in elements for part in element.iter())
    return {text for part in parts for text in (part.text or "", *part.values())}


def _words(texts: Iterable[str]) -> set[str]:
    every = folded("\n".join(texts))
    return set(filter(_TELLING.fullmatch, {w for words in _WORDS for w in words.findall(every)}))


def _remove(elements: Iterable[Element]) -> None:
    for element in list(elements):
        if (parent := element.getparent()) is not None:
            parent.remove(element)
