"""What a model learned, and how well."""

from typing import Any

from mudflow.app.plots import plot_json
from mudflow.app.root import Root
from mudflow.model.file import load_model
from mudflow.report.training import model_summary


def describe_model(root: Root, given: str) -> dict[str, Any]:
    model = load_model(root.path(given))
    summary = model_summary(model)
    report = f"{given}.html"
    return {
        "method": model.method,
        "samples": model.sample_count,
        "notes": model.notes,
        "weak": summary["weak_f1"],
        "report": report if root.holds(report) and root.path(report).is_file() else None,
        "populations": [
            {
                "path": each.path,
                "events": each.training_events,
                "f1": each.held_out_f1,
                "unavailable": each.unavailable,
                "how": summary["deciders"].get(each.path, ""),
                "colour": summary["colours"].get(each.path),
            }
            for each in model.populations
        ],
        "plots": [plot_json(rendered) for rendered in summary["plots"].rendered],
    }
