"""MUDflow's clustering without its guide: the density peaks of a plain UMAP."""

from typing import Annotated

from msgspec import Meta

from mudflow.clustering.methods import Clusters
from mudflow.clustering.methods.contract import Common
from mudflow.core.arrays import Floats
from mudflow.discovery.density import DETAILS, PUBLISHED_MULTIPLIER, dbm
from mudflow.discovery.embedding import NEIGHBOURS, embed

MOST_EVENTS = 500_000


class Settings(Common, frozen=True):
    detail: str = "high"
    neighbours: Annotated[int, Meta(ge=2, le=200)] = NEIGHBOURS


def cluster(points: Floats, settings: Settings) -> Clusters:
    plane = embed(points, seed=settings.seed, neighbours=settings.neighbours)
    multiplier = None
    if settings.detail in DETAILS and DETAILS[settings.detail].multiplier == PUBLISHED_MULTIPLIER:
        # The published rule would leave most of a small sample as background.
        multiplier = min(PUBLISHED_MULTIPLIER, (len(points) / 300) ** 0.5)
    return Clusters(dbm(plane, detail=settings.detail, multiplier=multiplier) - 1)
