"""`mudflow demo`."""

from contextlib import nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from mudflow.cli import options
from mudflow.core.errors import InputError

if TYPE_CHECKING:
    from mudflow.simulate.lst import LstStudy
    from mudflow.simulate.study import DemoStudy

_SHOWN_FINDINGS = 3
# What the demo prints besides the gating, which gets the rest of the screen.
_TRAINING_LINES, _DISCOVERY_LINES = 10, 10


def demo(
    output: options.OutputFolder = Path("mudflow-demo"),
    seed: options.Seed = 0,
    assay: Annotated[
        str | None, Option(metavar="lst", help="Simulate Lymphoid Screening Tubes instead.")
    ] = None,
) -> None:
    """Simulate a small study, learn its gates, gate new donors, and discover populations."""
    from mudflow.cli.display import say, working
    from mudflow.cli.screen import LINES
    from mudflow.discovery.compiling import compiling_meanwhile
    from mudflow.result_store.folder import claim_folder, write_run
    from mudflow.simulate import write_demo_study
    from mudflow.simulate.lst import write_lst_study
    from mudflow.simulate.trial import write_trial

    if assay is not None and assay.casefold() != "lst":
        raise InputError(f"There is no demo of the assay {assay!r}. Give --assay lst.")
    with claim_folder(output, "demo"), nullcontext() if assay else compiling_meanwhile():
        with working():
            study = (write_lst_study if assay else write_demo_study)(output / "study", seed=seed)
            if not assay:
                write_trial(output / "study", seed=seed)
        about = {"assay": "lst"} if assay else {}
        write_run(output, "demo", {"seed": seed, "data": "simulated", **about})
        tubes = "Lymphoid Screening Tubes" if assay else "blood samples"
        say(f"Simulated {tubes}: some gated in a FlowJo workspace, and {len(study.new_files)} new.")
        model, results = output / f"{'lst' if assay else 'demo'}.mudflow", output / "results"
        _train(study, model, seed)
        lines = LINES - _TRAINING_LINES - (0 if assay else _DISCOVERY_LINES)
        _gate(study, model, results, about.get("assay"), lines)
        if not assay:
            _discover(output, study.new_files[0].parent, seed)
    say(f"\nThe counts, percentages and medians are in {results / 'statistics.csv'}")
    say(f"Open the report in a browser: {results / 'report.html'}")


def _train(files: "DemoStudy | LstStudy", path: Path, seed: int) -> None:
    from statistics import median

    from mudflow.cli.display import say, working
    from mudflow.report.training import write_training_report
    from mudflow.study.inspection import inspect_study
    from mudflow.study.reading import read_study
    from mudflow.training.fit import train

    say(f"\n$ mudflow train {files.workspace} -o {path}")
    with working() as progress:
        study = read_study(files.workspace)
        model = train(study, seed=seed, progress=progress)
        model.save(path)
        write_training_report(f"{path}.html", study, model, list(inspect_study(study)))
    scores = [each.held_out_f1 for each in model.populations if each.held_out_f1 is not None]
    say(
        f"Learned {len(model.tree)} populations. On held-out samples, the median F1 is "
        f"{median(scores):.3f} and the lowest {min(scores):.3f}."
    )


def _gate(
    files: "DemoStudy | LstStudy", model: Path, results: Path, assay: str | None, lines: int
) -> None:
    from mudflow.cli.display import say, working
    from mudflow.cli.gating_run import show_run
    from mudflow.cli.screen import Screen
    from mudflow.runs.gate import gate_files

    new, sheet = files.new_files[0].parent, files.sample_sheet
    option = f" --assay {assay}" if assay else ""
    say(f"\n$ mudflow gate {model} {new}{option} --samples {sheet} -o {results}")
    with working() as progress:
        run = gate_files(model, [new], results, samples=sheet, assay=assay, progress=progress)
    show_run(screen := Screen(lines=lines), run)
    screen.show()


def _discover(output: Path, new: Path, seed: int) -> None:
    """Train without lymphocytes, then find them in the `new` donors."""
    from mudflow.cli.display import say, working
    from mudflow.discovery.pipeline import discover
    from mudflow.simulate.knockout import write_knockout_study
    from mudflow.study.reading import read_study
    from mudflow.training.fit import train

    path, results = output / "knockout.mudflow", output / "discovery"
    with working() as progress:
        workspace = write_knockout_study(output / "study" / "knockout", seed=seed)
        model = train(read_study(workspace), seed=seed, check=False, progress=progress)
        model.save(path)
    say(f"\n$ mudflow train {workspace} --no-check -o {path}")
    say(f"$ mudflow discover {path} {new} -o {results}")
    with working() as progress:
        found = discover(model, [new], seed=seed, progress=progress)
        found.save(results)
    say(f"That model has never seen a lymphocyte. The first of {len(found.findings)} findings:")
    for each in found.findings[:_SHOWN_FINDINGS]:
        say(f"{each.rank:>2}. {each.phenotype} ({each.events:,} events)")
    say(f"All are in {results / 'report.html'}")
