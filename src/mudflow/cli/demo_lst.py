"""`mudflow demo --assay lst`."""

from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from mudflow.assay.outcome import AssayOutcome, Measure


def demo_lst(output: Path, seed: int = 0) -> None:
    """Simulate Lymphoid Screening Tubes, learn their gates, and screen new patients."""
    from mudflow.cli.display import say, working
    from mudflow.cli.train import train
    from mudflow.cohort import gate_files
    from mudflow.output.folder import claim_folder, write_run
    from mudflow.simulate.lst import write_lst_study

    with claim_folder(output, "demo"):
        with working():
            study = write_lst_study(output / "study", seed=seed)
        write_run(output, "demo", {"seed": seed, "data": "simulated", "assay": "lst"})
        model, results, new = output / "lst.mudflow", output / "results", study.new_files[0].parent
        say(
            "Simulated Lymphoid Screening Tubes: donors and patients gated in a FlowJo workspace, "
            f"and {len(study.new_files)} new tubes, named after what was put in them.\n"
        )
        say(f"$ mudflow train {study.workspace} -o {model}\n")
        train(inputs=[study.workspace], output=model, seed=seed)
        sheet = study.sample_sheet
        say(f"\n$ mudflow gate {model} {new} --assay lst --samples {sheet} -o {results}\n")
        with working() as progress:
            run = gate_files(model, [new], results, samples=sheet, assay="lst", progress=progress)
        show_outcomes({record.name: record.assay for record in run.records if record.assay})
        say(f"\nThe measures are in {results / 'assay.csv'}")
        say(f"The report is {results / 'report.html'}")


def show_outcomes(outcomes: "dict[str, AssayOutcome]") -> None:
    """The measures of some samples side by side, then each one's reasons for review."""
    from mudflow.cli.display import say, show_notes, show_table

    def cell(measure: "Measure") -> str:
        mark = {"low": " L", "high": " H"}.get(measure.status, "  ")
        value = measure.value_text.removesuffix(f" {measure.unit}")
        return ("-" if measure.value is None else value) + mark

    rows = (
        [f"{row[0].name} {row[0].unit.strip('%')}", *map(cell, row)]
        for row in zip(*(outcome.measures for outcome in outcomes.values()), strict=True)
    )
    show_table(["measure", *outcomes], rows)
    say("L, H: outside the reference range. -: too few events, or not available.")
    for name, outcome in outcomes.items():
        say(f"\n{name}:{'' if outcome.reasons else ' no flag from the assay.'}")
        show_notes(reason.text for reason in outcome.reasons)
    say()
    for statement in dict.fromkeys(text for each in outcomes.values() for text in each.statements):
        say(statement)
