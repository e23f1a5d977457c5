"""`mudflow train`."""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, get_args

from typer import Option

from mudflow.classify import DEFAULT_METHOD, METHODS
from mudflow.cli import options
from mudflow.core.errors import InputError

if TYPE_CHECKING:
    from mudflow.model.model import Model
    from mudflow.study.inspection import Inspection
    from mudflow.study.study import Study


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
    rules: Annotated[bool, Option("--rules", help="cart: print its top rules.")] = False,
    no_check: Annotated[
        bool, Option("--no-check", help="Skip the second training that gives held-out F1.")
    ] = False,
    no_report: options.NoReport = False,
    earlier: Annotated[
        Path | None, Option("--from", metavar="MODEL", help="Extend this model, in place of INPUT.")
    ] = None,
    add: Annotated[
        Path | None,
        Option(metavar="DIR", help="With --from: results with corrections or findings."),
    ] = None,
    name: Annotated[
        list[str] | None,
        Option(metavar="CLUSTER=NAME", help="A finding to learn. May be repeated."),
    ] = None,
) -> None:
    """Learn the gates of manually gated samples, and write a model."""
    from mudflow.cli.display import saving, say, working
    from mudflow.model.file import check_model_path
    from mudflow.study.inspection import inspect_study
    from mudflow.training import fit

    check_model_path(output)
    if earlier or add or name:
        choices = method != DEFAULT_METHOD, class_weights, tune, dropout, rejection, rules
        afresh = bool(inputs) or any(choices) or study_options != options.StudyOptions()
        _train_from(earlier, add, name or [], output, seed, afresh=afresh)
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
    if rules:
        say("\n\n".join(_rules(model)) + "\n")
    show_training(study, model, counts)
    say(f"Wrote {output}")
    if not no_report:
        from mudflow.report.training import write_training_report

        report = write_training_report(f"{output}.html", study, model, counts)
        say(f"The training report is {report}")


def _train_from(
    earlier: Path | None,
    add: Path | None,
    names: list[str],
    output: Path,
    seed: int,
    *,
    afresh: bool,
) -> None:
    """`afresh` says that options of an ordinary training were given."""
    from mudflow.cli.display import saving, say, show_notes, working
    from mudflow.discovery.learning import read_names
    from mudflow.model.file import load_model
    from mudflow.runs.retrain import retrain

    if not (earlier and add) or afresh:
        raise InputError(
            "A model is extended with its own method and channels, from a result folder alone: "
            "mudflow train --from MODEL --add DIR [--name CLUSTER=NAME] -o MODEL"
        )
    with working() as progress:
        model = load_model(earlier)
        grown = retrain(model, add, read_names(names), seed=seed, progress=progress)
    saving(lambda: grown.save(output))
    if names:
        say(f"{grown.tree}\n")
    show_notes(grown.notes[len(model.notes) :])
    say(f"Wrote {output}")


def show_training(study: "Study", model: "Model", counted_samples: list["Inspection"]) -> None:
    from mudflow.cli.display import indented, number, say, set_aside, show_notes, show_table
    from mudflow.cli.inspect import count_warnings
    from mudflow.core.text import counted, listed
    from mudflow.training.fit import held_out_names

    panel = model.panel
    events = sum(each.sample.event_count for each in study.samples)
    say(f"Trained {model.method} on {counted(len(study.samples), 'sample')} ({events:,} events).")
    say()
    rows = (
        [panel.channel_of(axis).title, "yes" if axis.compensated else "no", str(axis.scale)]
        for axis in panel.gated_axes
    )
    show_table(["channel", "compensated", "scale"], rows, text_columns=3)
    show_notes(set_aside(panel.channels))
    say()
    if notes := [*study.notes, *count_warnings(counted_samples), *model.notes]:
        show_notes(notes)
        say()

    def total(at: int, name: str) -> str:
        counts = [getattr(each.counts[at], name) for each in counted_samples]
        known = [count for count in counts if count is not None]
        return number(sum(known) if known else None)

    columns = {"events": "count"}
    if any(each.gating and each.gating.stored_counts for each in study.samples):
        columns["FlowJo"] = "stored_count"
    rows = (
        [
            indented(each.path),
            *(total(at, name) for name in columns.values()),
            "not available" if each.unavailable else number(each.held_out_f1, ".3f"),
        ]
        for at, each in enumerate(model.populations)
    )
    show_table(["population", *columns, "held-out F1"], rows)
    say()
    if len(study.samples) == 1:
        say("There is only one sample, so none was held out. Gate a second one to measure F1.")
    elif any(each.held_out_f1 is not None for each in model.populations):
        say(f"F1 is from a second model, trained without {listed(held_out_names(study), 4)}.")
        say("It is left blank under 10 events. The saved model was trained on every sample.")
    else:
        say("Held-out F1 was not measured. `mudflow evaluate` measures it.")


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
