"""`mudflow demo`."""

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
    from mudflow.cli.display import say
    from mudflow.result_store.folder import claim_folder, write_run

    if assay is not None and assay.casefold() != "lst":
        raise InputError(f"There is no demo of the assay {assay!r}. Give --assay lst.")
    results = output / "results"
    with claim_folder(output, "demo"):
        about = {"assay": "lst"} if assay else {}
        write_run(output, "demo", {"seed": seed, "data": "simulated", **about})
        (_lymphoid_tubes if assay else _blood)(output, results, seed)
    say(f"\nThe counts, percentages and medians are in {results / 'statistics.csv'}")
    say(f"Open the report in a browser: {results / 'report.html'}")


def _lymphoid_tubes(output: Path, results: Path, seed: int) -> None:
    from mudflow.cli.display import working
    from mudflow.simulate.lst import write_lst_study

    with working():
        study = write_lst_study(output / "study", seed=seed)
    _say_simulated("Lymphoid Screening Tubes", study)
    _train(study, output / "lst.mudflow", seed)
    _gate(study, output / "lst.mudflow", results, "lst", _TRAINING_LINES)


def _blood(output: Path, results: Path, seed: int) -> None:
    """The discovery runs beside the rest. It first compiles the kernels that it alone needs."""
    from mudflow.core.workers_local import spare_process

    with spare_process() as other:
        other.submit(_compile_discovery)
        from mudflow.cli.display import say, working
        from mudflow.simulate import write_demo_study
        from mudflow.simulate.trial import write_trial

        with working():
            study = write_demo_study(output / "study", seed=seed)
            workspace, model = _train_without_lymphocytes(output, seed)
        new, found_in = study.new_files[0].parent, output / "discovery"
        discovery = other.submit(_discover, model, new, found_in, seed)
        _say_simulated("blood samples", study)
        _train(study, output / "demo.mudflow", seed)
        _gate(study, output / "demo.mudflow", results, None, _TRAINING_LINES + _DISCOVERY_LINES)
        with working() as progress:
            progress("Discovering", 0, 1)
            write_trial(output / "study", seed=seed)
            found = discovery.result()
        say(f"\n$ mudflow train {workspace} --no-check -o {model}")
        say(found)


def _say_simulated(tubes: str, files: "DemoStudy | LstStudy") -> None:
    from mudflow.cli.display import say

    say(f"Simulated {tubes}: some gated in a FlowJo workspace, and {len(files.new_files)} new.")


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
    files: "DemoStudy | LstStudy", model: Path, results: Path, assay: str | None, other_lines: int
) -> None:
    from mudflow.cli.display import say, working
    from mudflow.cli.gating_run import show_run
    from mudflow.cli.screen import LINES, Screen
    from mudflow.runs.gate import gate_files

    new, sheet = files.new_files[0].parent, files.sample_sheet
    option = f" --assay {assay}" if assay else ""
    say(f"\n$ mudflow gate {model} {new}{option} --samples {sheet} -o {results}")
    with working() as progress:
        run = gate_files(model, [new], results, samples=sheet, assay=assay, progress=progress)
    show_run(screen := Screen(lines=LINES - other_lines), run)
    screen.show()


def _compile_discovery() -> None:
    from mudflow.discovery.compiling import compile_kernels

    compile_kernels()


def _train_without_lymphocytes(output: Path, seed: int) -> tuple[Path, Path]:
    """The workspace, and its model."""
    from mudflow.simulate.knockout import write_knockout_study
    from mudflow.study.reading import read_study
    from mudflow.training.fit import train

    workspace = write_knockout_study(output / "study" / "knockout", seed=seed)
    train(read_study(workspace), seed=seed, check=False).save(model := output / "knockout.mudflow")
    return workspace, model


def _discover(model: Path, new: Path, results: Path, seed: int) -> str:
    """Returns what to print."""
    from mudflow.model.file import load_model

    found = load_model(model).discover([new], seed=seed)
    found.save(results)
    first = found.findings[:_SHOWN_FINDINGS]
    lines = [
        f"$ mudflow discover {model} {new} -o {results}",
        f"That model has never seen a lymphocyte. The first of {len(found.findings)} findings:",
        *(f"{each.rank:>2}. {each.phenotype} ({each.events:,} events)" for each in first),
        f"All are in {results / 'report.html'}",
    ]
    return "\n".join(lines)
