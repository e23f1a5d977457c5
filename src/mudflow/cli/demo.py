"""`mudflow demo`."""

from pathlib import Path
from typing import Annotated

from typer import Option

from mudflow.cli import options
from mudflow.cli.demo_lst import demo_lst
from mudflow.core.errors import InputError


def demo(
    output: options.OutputFolder = Path("mudflow-demo"),
    seed: options.Seed = 0,
    assay: Annotated[
        str | None, Option(metavar="lst", help="Simulate Lymphoid Screening Tubes instead.")
    ] = None,
) -> None:
    """Simulate a small study, learn its gates, gate new donors, and discover populations."""
    from mudflow.cli.discover import knockout_demo
    from mudflow.cli.display import say, working
    from mudflow.cli.gate import gate
    from mudflow.cli.train import train
    from mudflow.result_store.folder import claim_folder, write_run
    from mudflow.simulate import write_demo_study

    if assay is not None:
        if assay.casefold() != "lst":
            raise InputError(f"There is no demo of the assay {assay!r}. Give --assay lst.")
        demo_lst(output, seed)
        return
    with claim_folder(output, "demo"):
        with working():
            study = write_demo_study(output / "study", seed=seed)
        write_run(output, "demo", {"seed": seed, "data": "simulated"})
        model, results, new = output / "demo.mudflow", output / "results", study.new_files[0].parent
        say(
            f"Simulated a blood panel: {len(study.training_files)} donors gated in a FlowJo "
            f"workspace, and {len(study.new_files)} new ones.\n"
        )
        say(f"$ mudflow train {study.workspace} -o {model}\n")
        train(inputs=[study.workspace], output=model, seed=seed)
        say(f"\n$ mudflow gate {model} {new} --samples {study.sample_sheet} -o {results}\n")
        gate(model, [new], output=results, samples=study.sample_sheet)
        knockout_demo(output, new, seed)
    say(f"\nThe counts, percentages and medians are in {results / 'statistics.csv'}")
    say(f"Open the report in a browser: {results / 'report.html'}")
