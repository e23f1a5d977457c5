"""MUDflow's clustering without its guide: the density peaks of a plain UMAP.

Its settings are `neighbours` (15) and `detail`: `medium`, or `low` under 5,000 events, or
`adaptive` up to 4 channels. MUDflow's `high` cuts populations into pieces without a guide. A
cluster needs about 340 events, and in proportion fewer under 100,000.
"""

from typing import Annotated

from msgspec import Meta

from mudflow.clustering.methods import Clusters
from mudflow.clustering.methods.contract import Common
from mudflow.core.arrays import Floats
from mudflow.core.errors import InputError
from mudflow.numerics.dbm import DETAILS, FEW_EVENTS, PUBLISHED_MULTIPLIER, dbm
from mudflow.numerics.umap import NEIGHBOURS, embed

MOST_EVENTS = 500_000
PUBLISHED_EVENTS = 100_000
FEW_CHANNELS = 4


class Settings(Common, frozen=True):
    detail: str | None = None
    neighbours: Annotated[int, Meta(ge=2, le=200)] = NEIGHBOURS


def cluster(points: Floats, settings: Settings) -> Clusters:
    detail = settings.detail or _detail(*points.shape)
    if detail not in DETAILS:
        raise InputError(f"The detail must be one of {', '.join(DETAILS)}, not {detail!r}.")
    multiplier = None
    if DETAILS[detail].multiplier == PUBLISHED_MULTIPLIER:
        # The published rule would leave most of a small sample as background.
        multiplier = PUBLISHED_MULTIPLIER * min(len(points) / PUBLISHED_EVENTS, 1) ** 0.5
    plane = embed(points, seed=settings.seed, neighbours=settings.neighbours)
    labels = dbm(plane, detail=detail, multiplier=multiplier) - 1
    return Clusters(labels, (f"The density peaks were found at {detail} detail.",))


def _detail(events: int, channels: int) -> str:
    """With few events or few channels an island has a grain, which finer levels take for peaks."""
    if channels <= FEW_CHANNELS:
        return "adaptive"
    return "low" if events < FEW_EVENTS else "medium"
