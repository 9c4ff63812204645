"""The release gate: why a model fails it, and what a pass does not cover."""

from collections.abc import Iterator, Sequence

from foldwise._subgroups.breakdown import Breakdown
from foldwise._utils.checks import check_choice
from foldwise._utils.messages import Note, amount_of_data, listing
from foldwise._utils.typing import PASSING
from foldwise._verdict.analysis import Analysis
from foldwise._verdict.planning import plan_of


def gate_failures(
    analysis: Analysis, breakdowns: Sequence[Breakdown], name: str
) -> list[str]:
    """Return why a model is not shown to be within its margin, for each such metric."""
    options = analysis.options
    if options.reference is None or options.given_margin is None:
        raise ValueError(
            "assert_noninferior needs a reference and a margin. Pass reference= and "
            "margin= to the comparison, or to with_options."
        )
    check_choice(
        "name", name, [n for n in analysis.table.names if n != options.reference]
    )
    problems = []
    for metric in options.margins or [analysis.metric]:
        if analysis.table.metrics[metric].is_direction_assumed:
            raise ValueError(
                f"A gate must know whether a higher {metric} is better. Pass "
                "greater_is_better, or the metric's name, to the comparison."
            )
    for metric in options.margins or [analysis.metric]:
        label = analysis.table.label_of(metric)
        try:
            on_metric = analysis.on_metric(metric)
            pair = on_metric.pair_tests.pair(name, options.reference)
        except ValueError as error:
            problems.append(f"on {label} there is no test: {str(error).rstrip('.')}")
            continue
        if pair.margin_verdict == "inferior":
            problems.append(f"on {label} it is inferior, by more than the margin")
        elif pair.margin_verdict not in PASSING:
            problems.append(
                f"on {label} the data are inconclusive{_rows_needed(on_metric, name)}"
            )
        if harmed := [
            f"{row.variable}={row.level}"
            for breakdown in breakdowns
            for row in breakdown.rows
            if (breakdown.metric, row.a, row.margin_verdict)
            == (label, name, "inferior")
        ]:
            problems.append(f"on {label} it is inferior in {listing(harmed)}")
    return problems


def _rows_needed(analysis: Analysis, name: str) -> str:
    """Return a remark on the rows that the gate needs, if it has fewer."""
    reference = str(analysis.options.reference)
    try:
        plan = plan_of(analysis, (name, reference), difference=0, power=0.8)
    except ValueError:  # Without a variance, there is nothing to plan from.
        return ""
    needed = plan.n_rows_noninferior
    if needed is None or needed <= (analysis.sample.design.size or 0):
        return ""
    amount = amount_of_data(needed, plan.rows_per_group)
    return f" (an equally good model would need about {amount})"


def gate_cautions(analysis: Analysis) -> Iterator[Note]:
    """Yield what a user may wrongly take a pass to cover."""
    margins, metrics = analysis.options.margins, analysis.table.metrics
    if margins is None and len(metrics) > 1:
        label_of = analysis.table.label_of
        others = listing(label_of(key) for key in metrics if key != analysis.metric)
        yield Note(
            "caution",
            f"The gate judged only {analysis.label}, and not {others}.",
            "Pass margin as a dict, with an entry for each metric to judge.",
        )
