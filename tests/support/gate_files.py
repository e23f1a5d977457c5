"""Small FCS, workspace and Gating-ML files, written by hand and without mudflow."""

from urllib.parse import quote
from xml.sax.saxutils import quoteattr

import numpy as np

from mudflow.core.channels import parse_channel
from mudflow.core.sample import Sample
from mudflow.formats.flowjo.locate import locate_samples
from mudflow.formats.flowjo.read import read_workspace
from mudflow.gates.apply import apply_gating

NAMESPACES = " ".join(
    f'xmlns:{prefix}="http://www.isac-net.org/std/Gating-ML/v2.0/{name}"'
    for prefix, name in [("g", "gating"), ("t", "transformations"), ("d", "datatypes")]
)


def sample_of(columns, spillover=None, name="tube"):
    values = np.column_stack(list(columns.values())).astype(np.float32)
    return Sample.from_array(name, tuple(map(parse_channel, columns)), values, spillover=spillover)


def write_tube(path, columns, keywords=()):
    """Write an FCS file, and return its keywords."""
    values = np.column_stack(list(columns.values())).astype("<f4")
    text = {"$BYTEORD": "1,2,3,4", "$DATATYPE": "F", "$MODE": "L", "$NEXTDATA": "0"}
    text |= {"$PAR": len(columns), "$TOT": len(values), "$FIL": path.name}
    for n, name in enumerate(columns, 1):
        text |= {f"$P{n}N": name, f"$P{n}B": 32, f"$P{n}E": "0,0", f"$P{n}R": 262144}
    text |= dict(keywords)
    start, end = 4096, 4096 + values.nbytes - 1
    pairs = text | {"$BEGINDATA": start, "$ENDDATA": end}
    segment = ("|" + "".join(f"{key}|{value}|" for key, value in pairs.items())).encode()
    offsets = (58, 57 + len(segment), *((start, end) if end < 10**8 else (0, 0)), 0, 0)
    header = b"FCS3.1    " + b"".join(b"%8d" % offset for offset in offsets)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes((header + segment).ljust(start) + values.tobytes())
    return text


def tag(name, /, *content, **attributes):
    """An element. Its attributes take its own prefix, or the one before a double underscore."""
    prefix = name[:2] if ":" in name else ""
    text = ""
    for key, value in attributes.items():
        key = key.replace("__", ":") if "__" in key else prefix + key
        if value is not None:
            text += f" {key.removeprefix(':').replace('_ref', '-ref')}={quoteattr(str(value))}"
    return f"<{name}{text.replace('divider-ref', 'divider_ref')}>{''.join(content)}</{name}>"


def channel(name):
    return tag("d:fcs-dimension", name=name)


def dimension(name, low=None, high=None, **attributes):
    return tag("g:dimension", channel(name), min=low, max=high, **attributes)


def coordinates(point):
    return "".join(tag("g:coordinate", d__value=value) for value in point)


def vertices(*points):
    return "".join(tag("g:vertex", coordinates(point)) for point in points)


def population(name, kind, *content, below=(), inside=1, count=-1):
    gate = tag("Gate", tag(f"g:{kind}", *content, __eventsInside=inside), g__id=name)
    return tag(
        "Population", gate, tag("Subpopulations", *below), name=name, count=count, owningGroup=""
    )


def range_gate(name, parameter, low=None, high=None, **options):
    return population(name, "RectangleGate", dimension(parameter, low, high), **options)


def boolean(kind, name, *paths):
    return tag(kind, tag("Dependents", *(tag("Dependent", name=p) for p in paths)), name=name)


def scale(kind, name, **attributes):
    return tag(f"t:{kind}", tag("d:parameter", name=name), **attributes)


def matrix(dyes, detectors, rows, prefix="Comp-", suffix="", **attributes):
    spills = (
        tag(
            "t:spillover",
            *(
                tag("t:coefficient", d__parameter=detector, value=value)
                for detector, value in zip(detectors, row, strict=True)
            ),
            d__parameter=dye,
        )
        for dye, row in zip(dyes, rows, strict=True)
    )
    names = tag("d:parameters", *(tag("d:parameter", name=dye) for dye in dyes))
    plain = {"name": "M", "prefix": prefix, "suffix": suffix, **attributes}
    return tag("t:spilloverMatrix", names, *spills, **{f"__{k}": v for k, v in plain.items()})


def workspace_sample(where, keywords, gates=(), *, name=None, number=1, scales=(), extra=""):
    listed = (tag("Keyword", name=key, value=value) for key, value in keywords.items())
    return tag(
        "Sample",
        tag("DataSet", uri=f"file:{quote(where)}", sampleID=number),
        extra,
        tag("Transformations", *scales),
        tag("Keywords", *listed),
        tag(
            "SampleNode",
            tag("Subpopulations", *gates),
            name=name or where.split("/")[-1],
            sampleID=number,
        ),
    )


def write_workspace(path, *samples, groups=()):
    nodes = (
        tag(
            "GroupNode",
            tag("Group", tag("SampleRefs", *(tag("SampleRef", sampleID=n) for n in members))),
            name=name,
        )
        for name, members in dict(groups).items()
    )
    path.write_text(
        f'<Workspace version="20.0" flowJoVersion="10.10.0" {NAMESPACES}>'
        f"{tag('Groups', *nodes)}{tag('SampleList', *samples)}</Workspace>",
        encoding="utf-8",
    )
    return path


def write_gatingml(path, *content):
    path.write_text(f"<g:Gating-ML {NAMESPACES}>{''.join(content)}</g:Gating-ML>", encoding="utf-8")
    return path


def events_by_name(sample, gating):
    """Each population's event numbers, or the reason why it has none."""
    membership = apply_gating(sample, gating)
    found = {path: np.flatnonzero(mask).tolist() for path, mask in membership.masks.items()}
    return {"/".join(path): value for path, value in {**found, **membership.unavailable}.items()}


def gate_in_workspace(folder, columns, *gates, keywords=(), **options):
    written = write_tube(folder / "tube.fcs", columns, keywords)
    entry = workspace_sample("/C:/lab/tube.fcs", written, gates, **options)
    located = locate_samples(read_workspace(write_workspace(folder / "gates.wsp", entry)))
    [(entry, sample)] = located.found
    return events_by_name(sample, entry.gating)


def standard_gates():
    """Valid Gating-ML with every kind of gate and transformation, on channels A, B and C."""

    def on(name, low=None, high=None, scale=None, matrix="uncompensated"):
        return dimension(name, low, high, transformation_ref=scale, compensation_ref=matrix)

    def ratio(low, high, scale=None):
        derived = tag("d:new-dimension", transformation_ref="ratio")
        options = {"compensation_ref": "uncompensated", "transformation_ref": scale}
        return tag("g:dimension", derived, min=low, max=high, **options)

    def refer(*gates, negated=None):
        return "".join(
            f'<g:gateReference g:ref="{g}" g:use-as-complement="{str(g == negated).lower()}"/>'
            for g in gates
        )

    def divider(name, *cuts):
        values = (tag("g:value", str(cut)) for cut in cuts)
        return tag("g:divider", channel(name), *values, id=f"on{name}", compensation_ref="FCS")

    def quadrant(name, **locations):
        places = (tag("g:position", divider_ref=f"on{d}", location=v) for d, v in locations.items())
        return tag("g:Quadrant", *places, id=name)

    formulas = {
        "lin": tag("t:flin", T=1000, A=100),
        "log": tag("t:flog", T=1000, M=1),
        "asinh": tag("t:fasinh", T=1000, M=3, A=1),
        "logicle": tag("t:logicle", T=1000, W=0.5, M=3, A=0.2),
        "hyperlog": tag("t:hyperlog", T=1000, W=1, M=3, A=0),
    }
    parts = [tag("t:transformation", formula, id=name) for name, formula in formulas.items()]
    fratio = tag("t:fratio", channel("A"), channel("B"), A=2, B=-10, C=-3)
    parts += [tag("t:transformation", fratio, id="ratio")]
    bright = on("APC", 5, matrix="spill")
    spectra = [(1, 0.1, 0.3), (0.2, 1, 0), (0, 0.05, 1)]
    parts += [
        tag(
            "t:spectrumMatrix",
            tag("t:fluorochromes", *map(channel, ["FITC", "PE", "APC"])),
            tag("t:detectors", *map(channel, "ABC")),
            *(tag("t:spectrum", *(tag("t:coefficient", value=v) for v in row)) for row in spectra),
            id="spill",
        )
    ]
    parts += [
        tag("g:RectangleGate", on("PE", 0.4, 0.8, name, "spill"), bright, id=f"in_{name}")
        for name in formulas
    ]
    bow_tie = vertices((0.2, 0.2), (0.9, 0.9), (0.9, 0.3), (0.3, 0.9))
    covariance = [(900, 300, 0), (300, 2500, 100), (0, 100, 4000)]
    rows = (tag("g:row", *(tag("g:entry", d__value=v) for v in row)) for row in covariance)
    return [
        *parts,
        tag("g:RectangleGate", on("A", -0.7, -0.2, "log"), id="below_log"),
        tag("g:RectangleGate", on("B", 20, 90, matrix="FCS"), id="acquired"),
        tag("g:RectangleGate", ratio(1, 4), id="in_ratio"),
        tag("g:RectangleGate", ratio(0.3, 0.5, "asinh"), id="in_scaled_ratio"),
        tag(
            "g:PolygonGate",
            on("FITC", scale="logicle", matrix="spill"),
            on("PE", scale="asinh", matrix="spill"),
            bow_tie,
            id="polygon",
        ),
        tag(
            "g:EllipsoidGate",
            *map(on, "ABC"),
            tag("g:mean", coordinates((40, 50, 60))),
            tag("g:covarianceMatrix", *rows),
            tag("g:distanceSquare", d__value=2),
            id="ellipsoid",
        ),
        tag(
            "g:QuadrantGate",
            divider("A", 20, 100),
            divider("B", 50),
            quadrant("middle", A=30),
            quadrant("corner", A=500, B=0),
            id="quadrants",
            parent_id="polygon",
        ),
        tag("g:RectangleGate", on("C", high=60), id="under_quadrant", parent_id="middle"),
        tag("g:BooleanGate", tag("g:not", refer("under_quadrant")), id="not"),
        tag("g:BooleanGate", tag("g:or", refer("in_log", "not", negated="not")), id="or"),
        tag("g:BooleanGate", tag("g:and", refer("or", "in_ratio")), id="and", parent_id="in_asinh"),
    ]
