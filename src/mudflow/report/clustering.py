"""The report of a clustering."""

from collections.abc import Sequence
from pathlib import Path, PurePath

import numpy as np

from mudflow.clustering.figures import shade
from mudflow.clustering.methods import CLUSTER_METHODS
from mudflow.clustering.outcome import Clustering
from mudflow.plots.frequencies import Spread
from mudflow.report.gating import settings_rows
from mudflow.report.page import write_page
from mudflow.report.sections import compensation_text
from mudflow.result_store.records import Record


def write_clustering_report(path: Path, found: Clustering, records: Sequence[Record]) -> Path:
    """`records` are in the order of the clustering's samples."""
    reader, within = found.reader, np.array([each.within for each in found.members], float)
    percents = 100 * found.counts.T / np.where(within > 0, within, np.nan)
    samples = [
        {
            "name": record.name,
            "flagged": False,
            "record": record,
            "within": member.within,
            "drawn": len(member.drawn),
            "unclustered": member.within - int(counts.sum()),
            "compensation": compensation_text(record.compensation, record.matrix),
        }
        for record, member, counts in zip(records, found.members, found.counts, strict=True)
    ]
    return write_page(
        path,
        "clustering.html",
        found=found,
        method=CLUSTER_METHODS[found.settings["method"]],
        clusters=[row | {"colour": shade(at)} for at, row in enumerate(found.rows(), 1)],
        unclustered=found.event_count - int(found.counts.sum()),
        spreads=[
            Spread((each.name,), shares, None)
            for each, shares in zip(found.clusters, percents, strict=True)
        ],
        samples=samples,
        pictures=found.pictures(),
        notes=[*found.notes, *(note for record in records for note in record.notes)],
        channels=[
            (channel.title, axis.compensated, str(axis.scale))
            for channel, axis in zip(reader.channels, reader.axes, strict=True)
        ],
        settings=settings_rows(found.settings),
        inputs=[(PurePath(r.input.path or r.name).name, r.input.sha256) for r in records],
    )
