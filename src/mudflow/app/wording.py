"""Messages are written for the command line. Here they are put in the page's terms."""

import re

# The page's control for each option that has one.
_CONTROLS = {
    "--assay": "Assay",
    "--by": "Compare by",
    "--channel-map": "Renamed channels",
    "--compensation": "Compensation",
    "--group": "Tick…",
    "--paired": "Donor or animal",
    "--reference": "Reference",
    "--panel": "Panel file",
    "--samples": "Sample sheet",
}
_OPTION = re.compile(r"(?<![\w-])--[a-z][a-z-]+")
_LEADING_OPTION = re.compile(rf"^{_OPTION.pattern}: (.)")
_OTHER_OPTION = re.compile(rf",? or (?:\w+ ){{0,3}}({_OPTION.pattern})")
_COMMAND = re.compile(r"`?\bmudflow (?:gate|export|train|withdraw|inspect|evaluate) ")
_SENTENCE_END = re.compile(r"(?<=[.;])\s+(?=[A-Z`]|--)|\n")
_MOST_LISTED = 6
_LONG_LIST = re.compile(rf"(: (?:[^,:]+, ){{{_MOST_LISTED}}})(?:[^,:]+, )+[^,:]+$")
_MOST_SENTENCES = 8


def for_page(message: str) -> str:
    """Advice that only a terminal can follow is left out. What went wrong is always said."""
    first, *rest = map(_reworded, _SENTENCE_END.split(message.strip()))
    usable = [each for each in rest if not (_OPTION.search(each) or _COMMAND.search(each))]
    sentences = list(dict.fromkeys(filter(None, [first, *usable])))
    return " ".join(sentences[:_MOST_SENTENCES]) + " …" * (len(sentences) > _MOST_SENTENCES)


def _reworded(sentence: str) -> str:
    sentence = _LEADING_OPTION.sub(lambda found: found[1].upper(), sentence)
    sentence = _OTHER_OPTION.sub(lambda found: found[0] * (found[1] in _CONTROLS), sentence)
    sentence = _OPTION.sub(
        lambda found: f"“{_CONTROLS[found[0]]}”" if found[0] in _CONTROLS else found[0], sentence
    )
    return _LONG_LIST.sub(r"\1…", sentence)
