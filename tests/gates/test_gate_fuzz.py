"""Damaged gate files give our own errors, or gates that a model file can hold."""

import copy
import os
import random
import tracemalloc
from contextlib import suppress

import msgspec
import numpy as np
import pytest
from lxml import etree
from support import gate_files as files
from support.gate_files import dimension, population, range_gate, scale, tag, vertices

from mudflow.core.errors import InputError
from mudflow.core.parallel import thread_count
from mudflow.formats.fcs import read_fcs
from mudflow.formats.flowjo.locate import locate_samples
from mudflow.formats.flowjo.read import read_workspace
from mudflow.formats.gatingml import read_gatingml
from mudflow.gates.apply import apply_gating
from mudflow.gates.gating import Definition

ROUNDS = int(os.environ.get("MUDFLOW_FUZZ_ROUNDS", "250"))
WORDS = ["", "0", "-1", "1e-300", "1e-19", "19", "3e38", "-3e38", "1e999", "NaN", "9" * 5000, "²"]
WORDS += ["..", "%00", "/", "1,5", "true"]
COLUMNS = dict(zip(["A", "B", "C", "Time"], np.geomspace(1, 1e4, 80).reshape(4, 20), strict=True))


def workspace(folder, keywords):
    plane = dimension("Comp-A") + dimension("Comp-B")
    ellipse = tag("g:foci", vertices((90, 90), (99, 99))) + tag(
        "g:edge", vertices((80, 80), (110, 110), (85, 105), (105, 85))
    )
    below = [
        population("P", "PolygonGate", plane, vertices((1, 1), (900, 5), (50, 900)), count=3),
        population("E", "EllipsoidGate", dimension("A"), dimension("C"), ellipse, inside=0),
        range_gate("K", "K", 0.5, 1.5),
        files.boolean("OrNode", "O", "T/P", "T/E"),
    ]
    scales = [
        scale("biex", "Comp-A", maxRange=262144, width=-100, pos=4.4, neg=0),
        scale("logicle", "Comp-B", T=262144, W=1, M=4.5, A=0),
        scale("fasinh", "A", T=262144, M=4.5, A=0),
        scale("log", "C", offset=1, decades=4),
        scale("linear", "Time", minRange=0, maxRange=99, __gain=0.011),
    ]
    (folder / "k.csv").write_text("K\n" + "1\n" * 20)
    table = tag("DerivedParameter", name="K", type="importCsv", importFile="k.csv", columnIndex=0)
    extra = files.matrix("AB", "AB", [[1, 0.1], [0.2, 1]]) + tag("DerivedParameters", table)
    gates = [range_gate("T", "Time", 1, 90, below=below)]
    entry = files.workspace_sample("a.fcs", keywords, gates, scales=scales, extra=extra)
    return files.write_workspace(folder / "gates.wsp", entry, groups={"All": [1]})


def gatingml(folder, _):
    return files.write_gatingml(folder / "gates.xml", *files.standard_gates())


def mutated(original, chance):
    if chance.random() < 0.1:
        start = chance.randrange(len(original))
        return original[:start] + chance.randbytes(2) + original[start + chance.randrange(99) :]
    root = etree.fromstring(original)
    for _ in range(chance.randint(1, 6)):
        elements = list(root.iterdescendants("*")) or [etree.SubElement(root, "empty")]
        element, other = chance.choice(elements), chance.choice(elements)
        action = chance.random()
        if action < 0.6 and element.keys():
            element.set(chance.choice(element.keys()), chance.choice(WORDS + other.values() * 6))
        elif action < 0.65:
            element.text = chance.choice(WORDS)
        elif action < 0.8:
            element.getparent().remove(element)
        elif action < 0.9:
            chance.choice([other, element.getparent()]).append(copy.deepcopy(element))
        else:
            element.tag = other.tag
    return etree.tostring(root)


def populations_in(path, sample):
    if path.suffix == ".wsp":
        pairs = [(e.gating, s) for e, s in locate_samples(read_workspace(path)).found]
    else:
        pairs = [(read_gatingml(path).gating_for(sample), sample)]
    evaluated = 0
    for gating, located in pairs:
        membership = apply_gating(located, gating)
        assert sorted([*membership.masks, *membership.unavailable]) == sorted(gating.tree)
        for definition in gating.definitions.values():
            assert (
                msgspec.json.decode(msgspec.json.encode(definition), type=Definition) == definition
            )
        evaluated += len(membership.masks)
    return evaluated


def fuzz(path, sample):
    original, chance = path.read_bytes(), random.Random(0)
    assert populations_in(path, sample) >= 2
    evaluated = 0
    for _ in range(ROUNDS):
        path.write_bytes(mutated(original, chance))
        with suppress(InputError):
            evaluated += populations_in(path, sample)
    assert evaluated > ROUNDS


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("write", [workspace, gatingml])
def test_mutated_files(tmp_path, write):
    extras = {"$TIMESTEP": 0.01, "$SPILLOVER": "2,A,B,1,0.3,0.1,1"}
    path = write(tmp_path, files.write_tube(tmp_path / "a.fcs", COLUMNS, extras))
    fuzz(path, read_fcs(tmp_path / "a.fcs"))


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("study", ["nilsson", "mouse"])
def test_mutated_exports(shared_data, tmp_path, study):
    path = tmp_path / "gates.xml"
    path.write_bytes(next((shared_data / "studies" / study).glob("*.xml")).read_bytes())
    names = ["FSC-A", "FSC-H", "SSC-A", "SSC-H", "FSC-W", "SSC-W", "Comp-PE-Cy5-A", "Comp-PE-Cy7-A"]
    fuzz(path, files.sample_of(dict.fromkeys(names, (1e3, 1e5))))


def test_many_axes_do_not_multiply_the_memory_for_a_tile(tmp_path):
    parts = []
    for n in range(1000):
        parts.append(tag("t:transformation", tag("t:flin", T=n + 1, A=0), id=f"t{n}"))
        parts.append(tag("g:RectangleGate", dimension("A", 0, transformation_ref=f"t{n}"), id=n))
    sample = files.sample_of({"A": np.ones(16_000)})
    gating = read_gatingml(files.write_gatingml(tmp_path / "g.xml", *parts)).gating_for(sample)
    apply_gating(files.sample_of({"A": [1]}), gating)  # Compiling is not what is measured.
    tracemalloc.start()
    masks = apply_gating(sample, gating).masks
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert len(masks) == 1000
    assert peak < 16e6 + 17e6 * min(thread_count(), 4) + 5e6


@pytest.mark.parametrize("read", [read_workspace, read_gatingml])
@pytest.mark.parametrize("kind", ["internal", "external", "nested"])
def test_entities_are_never_expanded(tmp_path, read, kind):
    (tmp_path / "private.txt").write_text("private")
    nested = "".join(f'<!ENTITY e{n + 1} "{f"&e{n};" * 10}">' for n in range(9))
    declarations = {
        "internal": '<!ENTITY e9 "private">',
        "external": f'<!ENTITY e9 SYSTEM "{(tmp_path / "private.txt").as_uri()}">',
        "nested": f'<!ENTITY e0 "private">{nested}',
    }
    (tmp_path / "a.xml").write_text(f"<!DOCTYPE a [{declarations[kind]}]><a>&e9;</a>")
    with pytest.raises(InputError, match=r"DOCTYPE|damaged") as caught:
        read(tmp_path / "a.xml")
    assert "private" not in str(caught.value)
