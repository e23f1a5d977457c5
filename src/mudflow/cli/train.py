"""`mudflow train`."""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, get_args

from typer import Option

from mudflow.classify import DEFAULT_METHOD, METHODS
from mudflow.cli import options
from mudflow.core.errors import InputError

if TYPE_CHECKING:
    from mudflow.cli.screen import Screen
    from mudflow.model.model import Model

# Enough for the whole tree of one population.
_FEWEST_RULE_LINES = 12


@options.with_study_options
def train(
    *,
    inputs: Annotated[list[Path] | None, get_args(options.Inputs)[1]] = None,
    output: Annotated[
        Path, Option("-o", "--output", metavar="MODEL", help="The model file to write.")
    ],
    study_options: options.StudyOptions,
    method: Annotated[str, Option(metavar="NAME", help=f"{', '.join(METHODS)}.")] = DEFAULT_METHOD,
    seed: options.Seed = 0,
    class_weights: Annotated[
        bool, Option("--class-weights", help="Make small populations count as much as large ones.")
    ] = False,
    tune: Annotated[bool, Option("--tune", help="xgboost: search for its settings.")] = False,
    dropout: options.Dropout = None,
    rejection: Annotated[
        float, Option(metavar="P", help="Always leave events less certain than this unassigned.")
    ] = 0.0,
    rules: Annotated[bool, Option("--rules", help="cart: print and save its top rules.")] = False,
    no_check: Annotated[
        bool, Option("--no-check", help="Skip the second training that gives held-out F1.")
    ] = False,
    no_report: options.NoReport = False,
    whole: Annotated[
        bool, Option("--all", help="Print every channel, note and population.")
    ] = False,
    earlier: Annotated[
        Path | None, Option("--from", metavar="MODEL", help="Extend this model, in place of INPUT.")
    ] = None,
    add: Annotated[
        Path | None,
        Option(metavar="DIR", help="Results with corrections, findings or clusters."),
    ] = None,
    name: Annotated[
        list[str] | None,
        Option(metavar="CLUSTER=NAME", help="A cluster to learn. May be repeated."),
    ] = None,
    as_gates: Annotated[
        bool, Option("--as-gates", help="With --name: gate by 2-D gates, not by a classifier.")
    ] = False,
) -> None:
    """Learn the gates of manually gated samples, and write a model."""
    from mudflow.cli.display import saving, working
    from mudflow.cli.screen import Screen
    from mudflow.cli.training_run import show_training
    from mudflow.model.file import check_model_path
    from mudflow.study.inspection import inspect_study
    from mudflow.training import fit

    check_model_path(output)
    if earlier or add or name or as_gates:
        choices = method != DEFAULT_METHOD, class_weights, tune, dropout, rejection, rules
        afresh = bool(inputs) or any(choices) or study_options != options.StudyOptions()
        _train_from(earlier, add, name or [], output, seed, as_gates=as_gates, afresh=afresh)
        return
    if not inputs:
        raise InputError("Name the gated samples to train on: a workspace, files or a folder.")
    if rules and method != "cart":
        raise InputError("--rules applies to --method cart only.")
    with working() as progress:
        study = study_options.read(inputs)
        model = fit.train(
            study,
            method,
            seed=seed,
            class_weights=class_weights,
            tune=tune,
            dropout=dropout,
            rejection=rejection,
            check=not no_check,
            progress=progress,
        )
        counts = list(inspect_study(study))
    saving(lambda: model.save(output))
    screen = Screen(whole=whole)
    if rules:
        _show_rules(screen, model, Path(f"{output}.rules.txt"))
    show_training(
        screen, study, model, counts, "--all shows them." if no_report else "The report has all."
    )
    screen.say(f"Wrote {output}")
    try:
        if not no_report:
            from mudflow.report.training import write_training_report

            report = saving(lambda: write_training_report(f"{output}.html", study, model, counts))
            screen.say(f"The training report is {report}")
    finally:
        screen.show()


def _train_from(
    earlier: Path | None,
    add: Path | None,
    names: list[str],
    output: Path,
    seed: int,
    *,
    as_gates: bool,
    afresh: bool,
) -> None:
    """`afresh` says that options of an ordinary training were given."""
    from mudflow.cli.display import saving, working
    from mudflow.cli.screen import Screen
    from mudflow.discovery.examples import read_names
    from mudflow.discovery.suggesting import write_suggested_gates
    from mudflow.model.file import load_model
    from mudflow.result_store.stored import stored_samples
    from mudflow.runs.retrain import retrain

    if not add or afresh:
        raise InputError(
            "A model learns from a result folder alone, with its own method and channels: "
            "mudflow train [--from MODEL] --add DIR [--name CLUSTER=NAME] -o MODEL"
        )
    with working() as progress:
        model = load_model(earlier) if earlier else None
        grown = retrain(
            model, add, read_names(names), as_gates=as_gates, seed=seed, progress=progress
        )
    saving(lambda: grown.save(output))
    screen = Screen()
    known = set(model.tree) if model else set()
    if names:
        rows = {path: ["" if path in known else "yes"] for path in grown.tree}
        screen.tree(["new"], rows, "They are as before.", lambda path: path in known)
        screen.say()
    screen.notes(grown.notes[len(model.notes) if model else 0 :])
    screen.say(f"Wrote {output}")
    if names:
        file = Path(f"{output}.gates.xml")
        saving(lambda: write_suggested_gates(file, grown, stored_samples(add)[0].reopen()))
        screen.say(f"The gates are in {file}, as Gating-ML.")
        if not as_gates:
            screen.say("--as-gates makes the model use them, so that they can be edited.")
    screen.show()


def _show_rules(screen: "Screen", model: "Model", file: Path) -> None:
    from mudflow.cli.display import saving
    from mudflow.core.files import atomic_path

    text = "\n\n".join(_rules(model)) + "\n"
    every = text.splitlines()

    def write() -> None:
        with atomic_path(file) as partial:
            partial.write_text(text, "utf-8", errors="replace")

    def lines(count: int) -> list[str]:
        more = f"And {len(every) - count:,} more lines. " * (count < len(every))
        return [*every[:count], f"{more}The rules are in {file}", ""]

    saving(write)
    screen.some(lines, len(every), _FEWEST_RULE_LINES)


def _rules(model: "Model") -> Iterator[str]:
    from mudflow.classify.cart import Cart
    from mudflow.classify.rules import gating_tree
    from mudflow.core.tree import UNGATED, path_text
    from mudflow.predict.steps import Learned

    for position, decider in model.sequence.deciders.items():
        step = model.sequence.steps[position]
        if isinstance(step, Learned) and isinstance(decider.classifier, Cart):
            axes = [model.panel.axes[feature] for feature in step.features]
            channels = map(model.panel.channel_of, axes)
            tree = gating_tree(
                decider.classifier.rules,
                [channel.marker or channel.detector for channel in channels],
                [axis.scale.inverse for axis in axes],
                [
                    path[-1] if path else "other" if step.parent else UNGATED
                    for path in step.classes
                ],
            )
            yield f"Within {path_text(step.parent)}:\n{tree}" if step.parent else tree
