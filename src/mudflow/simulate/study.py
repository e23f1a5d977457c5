"""The demo study: simulated tubes as FCS files, with their manual gates as workspaces."""

from dataclasses import dataclass, replace
from pathlib import Path

from mudflow.core.files import atomic_path
from mudflow.formats.fcs_write import write_fcs
from mudflow.formats.flowjo.write import WorkspaceWriter
from mudflow.gates.apply import apply_gating
from mudflow.simulate.events import simulate_tube
from mudflow.simulate.manual_gates import draw_gates


@dataclass(frozen=True)
class DemoStudy:
    """`workspace` gates the `training_files`. `truth_workspace` gates the `new_files`."""

    workspace: Path
    training_files: tuple[Path, ...]
    new_files: tuple[Path, ...]
    truth_workspace: Path
    sample_sheet: Path


def write_demo_study(
    folder: Path | str,
    *,
    seed: int = 0,
    donors: int = 6,
    new_donors: int = 4,
    events: int = 30_000,
    extra_channels: int = 0,
) -> DemoStudy:
    """Write `training/`, `new/`, `truth/` and `samples.csv`, one stimulated tube per donor."""
    folder = Path(folder)

    def write_tubes(numbers: range, tubes: Path, workspace: Path) -> tuple[Path, ...]:
        writer = WorkspaceWriter(workspace)
        files = []
        for donor in numbers:
            sample = simulate_tube(
                donor, seed=seed, events=events, extra_channels=extra_channels
            ).sample
            files.append(tubes / f"{sample.name}.fcs")
            written = write_fcs(files[-1], sample)
            gating = draw_gates(donor, seed=seed, events=events)
            masks = apply_gating(sample, gating).masks
            counts = {path: int(mask.sum()) for path, mask in masks.items()}
            writer.add_sample(written, replace(gating, stored_counts=counts))
        writer.save()
        return tuple(files)

    workspace, truth = folder / "training" / "gates.wsp", folder / "truth" / "new_gates.wsp"
    training = write_tubes(range(1, donors + 1), workspace.parent, workspace)
    new = write_tubes(range(donors + 1, donors + new_donors + 1), folder / "new", truth)
    rows = [
        f"{file.name},D{donor:02},{'control' if donor % 2 else 'treated'}\n"
        for donor, file in enumerate(training + new, 1)
    ]
    sheet = folder / "samples.csv"
    with atomic_path(sheet) as partial:
        partial.write_text("file,donor,group\n" + "".join(rows), encoding="utf-8")
    return DemoStudy(workspace, training, new, truth, sheet)
