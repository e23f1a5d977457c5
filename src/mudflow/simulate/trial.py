"""The tutorial's trial: simulated tubes with one real difference and one technical fault."""

from pathlib import Path

from mudflow.core.files import atomic_path
from mudflow.formats.fcs_write import write_fcs
from mudflow.simulate.events import InstrumentDrift, simulate_tube

_GROUPS = {"control": range(11, 15), "treated": range(15, 19)}
_ABUNDANCE = {"control": {}, "treated": {"NK": 0.2}}
_DRIFT = {12: InstrumentDrift(gain={"CD4": 0.3})}


def write_trial(folder: Path, *, seed: int = 0, events: int = 20_000) -> None:
    """Write the tubes into `trial/`, and their groups into `trial.csv`."""
    rows = ["file,group"]
    for group, donors in _GROUPS.items():
        for donor in donors:
            sample = simulate_tube(
                donor,
                seed=seed,
                events=events,
                abundance=_ABUNDANCE[group],
                drift=_DRIFT.get(donor),
            ).sample
            write_fcs(folder / "trial" / f"{sample.name}.fcs", sample)
            rows.append(f"{sample.name}.fcs,{group}")
    with atomic_path(folder / "trial.csv") as partial:
        partial.write_text("\n".join(rows) + "\n", encoding="utf-8")
