"""The demo's knockout experiment: simulated donors who have no lymphocytes."""

from dataclasses import replace
from pathlib import Path

from mudflow.formats.fcs_write import write_fcs
from mudflow.formats.flowjo.write import WorkspaceWriter
from mudflow.simulate import TYPE_NAMES, draw_gates, simulate_tube

LYMPHOCYTES = tuple(
    name for name in TYPE_NAMES if name.endswith(" T") or name in ("B", "plasmablast", "NK")
)
_DONORS = range(101, 104)


def write_knockout_study(folder: Path, *, seed: int = 0, events: int = 20_000) -> Path:
    """Write their tubes, and return a workspace that gates only the cells that they have."""
    writer = WorkspaceWriter(folder / "gates.wsp")
    for number, donor in enumerate(_DONORS, 1):
        name, absent = f"knockout_{number}", dict.fromkeys(LYMPHOCYTES, 0.0)
        sample = simulate_tube(donor, seed=seed, events=events, abundance=absent, name=name).sample
        gating = draw_gates(donor, seed=seed, events=events)
        kept = {
            path: gate for path, gate in gating.definitions.items() if "Lymphocytes" not in path
        }
        writer.add_sample(
            write_fcs(folder / f"{name}.fcs", sample), replace(gating, definitions=kept)
        )
    writer.save()
    return folder / "gates.wsp"
