"""`mudflow evaluate`."""

from typing import Annotated

from typer import Option

from mudflow.classify import METHODS
from mudflow.cli import options
from mudflow.cli.discover import evaluate_hidden
from mudflow.clustering.methods import CLUSTER_METHODS
from mudflow.core.errors import InputError

_METHODS_HELP = (
    f"Any of {', '.join(METHODS)}, template; or all of those. By default the quick ones. "
    f"Also {', '.join(CLUSTER_METHODS)}; or clustering for all of these."
)


@options.with_study_options
def evaluate(
    inputs: options.Inputs,
    output: options.OutputFolder,
    study_options: options.StudyOptions,
    methods: Annotated[list[str] | None, Option(metavar="M,M", help=_METHODS_HELP)] = None,
    folds: Annotated[
        int | None, Option(metavar="N", help="How many folds of whole samples. 5 by default.")
    ] = None,
    group_by: Annotated[
        str | None, Option(metavar="COLUMN", help="Keep this sample-sheet column's groups whole.")
    ] = None,
    seed: options.Seed = 0,
    class_weights: Annotated[
        bool, Option("--class-weights", help="Train with class weighting.")
    ] = False,
    compare_weighting: Annotated[
        bool, Option("--compare-weighting", help="Try both with and without, and add an ANOVA.")
    ] = False,
    tune: Annotated[bool, Option("--tune", help="xgboost: search within each fold.")] = False,
    dropout: options.Dropout = None,
    rejection: Annotated[float, Option(metavar="P", help="As in train.")] = 0.0,
    no_adapt: Annotated[bool, Option("--no-adapt", help="As in gate.")] = False,
    no_learning_curve: Annotated[
        bool, Option("--no-learning-curve", help="Skip the extra training on fewer samples.")
    ] = False,
    matching: Annotated[
        str | None,
        Option(metavar="NAME", help="Clusters: one-to-many (default), many-to-many or hungarian."),
    ] = None,
    repeats: Annotated[
        int | None, Option(metavar="N", help="Runs of each random clustering method. 3 by default.")
    ] = None,
    clusters: Annotated[
        int | None, Option(metavar="N", help="How many clusters. By default from the populations.")
    ] = None,
    gated_only: Annotated[
        bool, Option("--gated-only", help="Leave ungated events out of training and testing.")
    ] = False,
    scheduler: options.Scheduler = None,
    figure_format: Annotated[str, Option(metavar="F", help="png, pdf or svg.")] = "png",
    no_report: options.NoReport = False,
    hide: Annotated[
        list[str] | None,
        Option(metavar="A,B", help="Train without these, and try to discover them."),
    ] = None,
    keep_events: Annotated[
        bool, Option("--keep-events", help="--hide: remove only the gate, not its events.")
    ] = False,
    published: Annotated[bool, Option("--published", help="--hide: as in discover.")] = False,
) -> None:
    """Compare methods with the manual gates of samples that they were not trained on."""
    from mudflow.cli.channel_lists import show_channels
    from mudflow.cli.display import saving, working
    from mudflow.cli.screen import Screen
    from mudflow.evaluation import outcome, run
    from mudflow.result_store.folder import check_folder
    from mudflow.training.panel_design import gated_channels

    if hide or keep_events or published:
        if gated_only or (matching, repeats, clusters, scheduler) != (None,) * 4:
            raise InputError(
                "--hide takes none of --matching, --repeats, --clusters, --gated-only and "
                "--scheduler. Leave them out."
            )
        evaluate_hidden(
            lambda: study_options.read(inputs),
            options.split_names(hide),
            options.split_names(methods),
            output,
            keep_events=keep_events,
            published=published,
            folds=folds,
            group_by=group_by,
            seed=seed,
        )
        return
    check_folder(output, outcome.COMMAND)
    outcome.check_figure_format(figure_format)
    with working() as progress:
        study = study_options.read(inputs)
        evaluation = run.evaluate(
            study,
            options.split_names(methods),
            folds=folds,
            group_by=group_by,
            seed=seed,
            class_weights=class_weights,
            compare_weighting=compare_weighting,
            tune=tune,
            dropout=dropout,
            rejection=rejection,
            adapt=not no_adapt,
            learning_curve=not no_learning_curve,
            matching=matching,
            repeats=repeats,
            clusters=clusters,
            gated_only=gated_only,
            scheduler=scheduler,
            progress=progress,
        )
    screen = Screen()
    show_channels(screen, *gated_channels(study))
    screen.notes(
        study.notes, "`mudflow train --all` shows them.", {s.sample.source for s in study.samples}
    )
    screen.say(str(evaluation), "")
    try:
        saving(lambda: evaluation.save(output, figure_format, report=not no_report))
        screen.say(f"Wrote the tables and figures to {output}")
        if not no_report:
            screen.say(f"The report is {output / 'report.html'}")
    finally:
        # The work was long, so its findings are shown even if they cannot be written.
        screen.show()
