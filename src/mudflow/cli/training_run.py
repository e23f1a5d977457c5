"""What `train` prints."""

from collections.abc import Sequence

from mudflow.cli.channel_lists import set_aside, show_channels
from mudflow.cli.display import number
from mudflow.cli.inspection import count_warnings, total
from mudflow.cli.screen import Screen, table_lines
from mudflow.core.text import counted, listed
from mudflow.model.model import Model
from mudflow.study.inspection import Inspection
from mudflow.study.study import Study
from mudflow.training.fit import held_out_names


def show_training(
    screen: Screen, study: Study, model: Model, samples: Sequence[Inspection], rest: str
) -> None:
    """`rest` says where to find what does not fit."""
    panel, events = model.panel, sum(each.sample.event_count for each in study.samples)
    screen.say(
        f"Trained {model.method} on {counted(len(study.samples), 'sample')} ({events:,} events).",
        "",
    )
    if screen.whole:
        axes = (
            [panel.channel_of(axis).title, "yes" if axis.compensated else "no", str(axis.scale)]
            for axis in panel.gated_axes
        )
        screen.say(*table_lines(["channel", "compensated", "scale"], axes, text_columns=3))
        screen.lists(set_aside(panel.channels))
        screen.say()
    else:
        show_channels(screen, panel.channels, panel.gated_axes)
    if notes := [*count_warnings(samples, each=screen.whole), *study.notes, *model.notes]:
        screen.notes(notes, rest, {each.sample.source for each in samples})
        screen.say()

    columns = {"events": "count"}
    if any(each.gating and each.gating.stored_counts for each in study.samples):
        columns["FlowJo"] = "stored_count"
    rows = {
        each.path: [
            *(total(getattr(s.counts[at], name) for s in samples) for name in columns.values()),
            "not available" if each.unavailable else number(each.held_out_f1, ".3f"),
        ]
        for at, each in enumerate(model.populations)
    }
    # The weakest matter most, and those without a score least.
    ranks = {
        each.path: -1
        if each.unavailable
        else 1 + len(each.path)
        if each.held_out_f1 is None
        else each.held_out_f1
        for each in model.populations
    }
    scored = any(each.held_out_f1 is not None for each in model.populations)
    others = "The weakest are shown. " * scored + rest
    screen.tree([*columns, "held-out F1"], rows, others, ranks.__getitem__)
    screen.say()
    if len(study.samples) == 1:
        screen.say(
            "There is only one sample, so none was held out. Gate a second one to measure F1."
        )
    elif scored:
        screen.say(
            f"F1 is from a second model, trained without {listed(held_out_names(study), 2)}.",
            "It is left blank under 10 events. The saved model was trained on every sample.",
        )
    else:
        screen.say("Held-out F1 was not measured. `mudflow evaluate` measures it.")
