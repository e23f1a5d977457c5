"""`mudflow demo --assay lst`."""

from pathlib import Path


def demo_lst(output: Path, seed: int = 0) -> None:
    """Simulate Lymphoid Screening Tubes, learn their gates, and screen new patients."""
    from mudflow.cli.display import say, working
    from mudflow.cli.gate import gate
    from mudflow.cli.train import train
    from mudflow.result_store.folder import claim_folder, write_run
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
        gate(model, [new], output=results, samples=sheet, assay="lst")
