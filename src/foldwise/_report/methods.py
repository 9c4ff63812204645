"""Words that all reports share: for the data, the test and each verdict."""

import math
from collections.abc import Iterable, Sequence
from itertools import compress

from foldwise._display.cells import Naming, confidence_level, visible
from foldwise._records.public import BreakdownRow, Pair
from foldwise._records.score_table import Design
from foldwise._utils.messages import Note, capitalised, count, elide, listing
from foldwise._utils.typing import Adjustment, Ints
from foldwise._verdict.verdict import Finding, Standing, Verdict

_ADJUSTMENTS = {
    "holm": "Holm's method",
    "bonferroni": "Bonferroni's method",
    "fdr_bh": "the Benjamini-Hochberg method (false discovery rate)",
    "max-t": "the step-down max-t method",
}


def directed(metric: str, greater_is_better: bool) -> str:
    """Return a metric with its direction."""
    return f"{visible(metric)} ({'higher' if greater_is_better else 'lower'} is better)"


def metric(verdict: Verdict) -> str:
    """Return the judged metric and its direction."""
    if verdict.analysis.scored.is_direction_assumed:
        return f"{visible(verdict.metric)} (higher is assumed to be better)"
    if is_negated(verdict):
        return f"{visible(verdict.metric)} (negated, so higher is better)"
    return directed(verdict.metric, verdict.greater_is_better)


def short_metric(verdict: Verdict) -> str:
    """Return the metric's name, cut to fit into a sentence."""
    return elide(verdict.metric, 40)


def is_negated(verdict: Verdict) -> bool:
    """Tell whether the scores are known to be a loss with its sign turned."""
    is_named = verdict.metric.startswith("neg_")
    return verdict.greater_is_better and (
        verdict.analysis.scored.is_negated or is_named
    )


def brief(verdict: Verdict, family: str | None = None) -> str:
    """Return the one sentence on the method that a printout has.

    `family` says what the tests are adjusted for, if not for the other models.
    """
    design, options = verdict.design, verdict.options
    title = verdict.method.short_title
    is_one_sided = options.margin is None and sidedness(verdict) != "two-sided"
    text = f"One-sided {title}" if is_one_sided else capitalised(title)
    if design.has_splits:
        text += " on up to " if verdict.stopped else " on "
        text += count(len(design.ratios), "split")
        if design.n_groups and verdict.method.widened_by is None:
            text += f" of {count(design.n_groups, 'group')}"
        text += " with pooled predictions" if design.is_pooled else ""
    else:
        text += f" on {count(design.size or 0, 'test row')}"
    units = [] if design.has_splits else _groups_and_periods(design)
    details = "".join(f" in {amount}" for amount in units) + _runs(design)
    positives = verdict.analysis.scored.positives
    if positives and positives.label is not None and not design.has_splits:
        label = elide(visible(positives.label), 20)
        text += f', {positives.n_rows:,} of them "{label}"' + ("," if details else "")
    text += details
    adjusted = _brief_adjustment(verdict) if family is None else ""
    clauses = [_brief_widening(verdict), adjusted]
    if any(clauses):
        text += ", " + ", and ".join(filter(None, clauses))
    return sentences(f"{text}.", family or "", weights(design))


def _brief_widening(verdict: Verdict) -> str:
    """Return what makes the numbers differ from those of the named test."""
    if how := _how_widened(verdict):
        return f"widened {how}"
    return "not checked on rows" if is_unchecked(verdict) else ""


def _how_widened(verdict: Verdict) -> str:
    """Return a phrase such as "by the variance of 442 rows", or nothing."""
    design, reasons = verdict.design, []
    if verdict.method.widened_by is not None and design.has_splits:
        # The few rows that shuffle splits miss are not worth a second number.
        size, n_tested = design.size or 0, design.n_tested or 0
        n_rows = n_tested if 0 < n_tested < 0.99 * size else size
        units = count(n_rows, "row")
        if design.n_groups and n_rows == size:
            units = count(design.n_groups, "group")
        reasons.append(f"by the variance of {units}")
    elif verdict.method.widened_by is not None:
        reasons.append("by a test in time")
    if verdict.is_widened:
        reasons.append("where few rows differ")
    return listing(reasons)


def _brief_adjustment(verdict: Verdict) -> str:
    k, options = len(verdict.findings), verdict.options
    if k == 2:
        return ""
    family = f"{k - 1:,} comparisons"
    if verdict.analysis.reports_pairs and options.reference is None:
        family = f"{k * (k - 1) // 2:,} pairs"
    is_raw = verdict.analysis.reports_pairs and options.adjust == "none"
    return f"{'not ' if is_raw else ''}adjusted for {family}"


def unchecked_metrics(verdicts: Sequence[Verdict]) -> str:
    """Name the metrics that lack scores per row, unless the judged one does too."""
    names = [short_metric(v) for v in verdicts if is_unchecked(v)]
    if not names or is_unchecked(verdicts[0]):
        return ""
    return f"Not checked on rows: {listing(names)}."


def is_unchecked(verdict: Verdict) -> bool:
    """Tell whether the default test lacked the scores per row that widen it."""
    is_default = verdict.method.name == "corrected" and verdict.options.method == "auto"
    return is_default and verdict.method.widened_by is None


def weights(design: Design) -> str:
    """Return a sentence on weights that the scores did not get, or nothing."""
    is_lopsided = design.weighs_fits_only
    return "The fits are weighted, and the scores are not." if is_lopsided else ""


def pooling(design: Design) -> str:
    """Return a sentence on pooled scores, or nothing."""
    text = "The metric was computed once, on the pooled predictions of all the splits."
    return text if design.is_pooled else ""


def own_steps(verdict: Verdict, further: Iterable[str] = ()) -> str:
    """Return a sentence on the steps that no paper gives, or nothing."""
    design, how = verdict.design, _how_widened(verdict)
    conditional = {
        f"the widening {how}": bool(how),
        "the test of pooled scores": design.is_pooled,
        "the allowance for training runs": design.n_runs is not None,
        "the race's rule for stopping": bool(verdict.stopped),
    }
    steps = [step for step, applies in conditional.items() if applies]
    steps = list(dict.fromkeys([*verdict.method.unpublished, *steps, *further]))
    if not steps:
        return ""
    text = listing(steps, len(steps))
    verb = "is" if len(steps) == 1 else "are"
    return f"{capitalised(text)} {verb} foldwise's own."


def data(verdict: Verdict) -> str:
    """Return the splits or the test set, with their sizes."""
    design, positives = verdict.design, verdict.analysis.scored.positives
    if not design.has_splits:
        return _test_set(verdict)
    if positives is None:
        return _splits(design)
    return (
        f"{_splits(design)} ({positives.n_rows:,} of the {design.size:,} rows are of "
        f'the positive class, "{visible(str(positives.label))}")'
    )


def _splits(design: Design) -> str:
    text = count(len(design.ratios), "split")
    if design.splitter is not None:
        seed = "" if design.seed is None else f", seed {design.seed}"
        text += f" ({visible(design.splitter)}{seed})"
    if design.n_train is None or design.n_test is None:
        return f"{text} with a nominal test-to-training ratio of {design.r_bar:.3g}"
    text += f" of {_span(design.n_train)} training and {_span(design.n_test)} test rows"
    if design.n_groups is None:
        return text
    return f"{text}, from {count(design.n_groups, 'group')}"


def _span(sizes: Ints) -> str:
    least, most = sizes.min(), sizes.max()
    return f"{least:,}" if least == most else f"{least:,} to {most:,}"


def _test_set(verdict: Verdict) -> str:
    design, positives = verdict.design, verdict.analysis.scored.positives
    facts = _groups_and_periods(design)
    if positives is not None:
        label = "" if positives.label is None else f', "{visible(positives.label)}"'
        facts.insert(0, f"{positives.n_rows:,} of the positive class{label}")
    text = count(design.size or 0, "test row")
    if design.horizon is not None:
        text += " in time order"
        facts.append(
            "autocorrelation estimated"
            if design.horizon == "auto"
            else f"horizon {design.horizon}"
        )
    if design.seed is not None and verdict.method.name == "bootstrap":
        facts.append(f"bootstrap seed {design.seed}")
    return (f"{text} ({'; '.join(facts)})" if facts else text) + _runs(design)


def _groups_and_periods(design: Design) -> list[str]:
    units = ((design.n_groups, "group"), (design.n_periods, "period"))
    return [count(n, noun) for n, noun in units if n is not None]


def _runs(design: Design) -> str:
    if design.n_runs is None:
        return ""
    return f" and {_span(design.n_runs)} training runs each"


def sidedness(verdict: Verdict, of_pairs: bool = False) -> str:
    """Return "two-sided", or what is tested by the verdict or by `pairs`."""
    alternative = verdict.options.alternative
    if verdict.options.margin is not None and not of_pairs:
        return "one-sided against a margin"
    if alternative == "two-sided" or not (of_pairs or verdict.analysis.reports_pairs):
        return "two-sided"
    direction = "positive" if alternative == "greater" else "negative"
    return f"one-sided for a {direction} difference"


def family_of_pairs(n_models: int, has_reference: bool) -> str:
    """Return the pairs that are adjusted together."""
    if has_reference:
        return f"{n_models - 1:,} comparisons with the reference"
    return f"all {n_models * (n_models - 1) // 2:,} pairs"


def adjusted_for(adjust: Adjustment, family: str) -> str:
    """Return how a family of tests is adjusted, as part of a sentence."""
    if adjust == "none":
        return f"unadjusted for {family}"
    return f"adjusted for {family} by {_ADJUSTMENTS[adjust]}"


def adjustment(verdict: Verdict, of_all_pairs: bool = False) -> str:
    """Return a sentence on what the p-values and the intervals allow for."""
    k, options = len(verdict.findings), verdict.options
    if not (of_all_pairs or verdict.analysis.reports_pairs):
        centre = "mean" if verdict.design.has_splits else "score"
        return (
            f"P-values and intervals are Bonferroni-adjusted for {k - 1:,} comparisons "
            f"with the best {centre}, not for all pairs."
        )
    if k == 2:
        return ""
    family = family_of_pairs(k, options.reference is not None)
    return f"P-values and intervals are {adjusted_for(options.adjust, family)}."


def test(verdict: Verdict, of_pairs: bool = False) -> str:
    """Return the test of the verdict or of `pairs`, as a caption states it."""
    title, level = verdict.method.title, f"alpha = {verdict.options.alpha:g}"
    facts = sidedness(verdict, of_pairs), _brief_widening(verdict), level
    return sentences(
        f"{capitalised(title)}, {', '.join(filter(None, facts))}.",
        adjustment(verdict, of_pairs),
    )


def race(verdict: Verdict) -> str:
    """Return a sentence on the models that a race stopped, or nothing."""
    if not verdict.stopped:
        return ""
    least, most = min(verdict.stopped.values()), max(verdict.stopped.values())
    after = str(least) if least == most else f"{least} to {most}"
    return (
        f"A race stopped {len(verdict.stopped):,} of "
        f"{count(len(verdict.findings), 'model')} early, after {after} splits. Their "
        "scores are estimates: the best mean plus the gap to it on those splits."
    )


def scope(verdict: Verdict) -> str:
    """Return what a verdict from one test set is about, or nothing."""
    design, new = verdict.design, "on new rows"
    if design.has_splits:
        return ""
    if design.n_groups is not None:
        new = "on other groups like these"
    elif design.n_periods is not None and design.n_periods < (design.size or 0):
        new = "on these same series in further periods, and not on other series"
    if design.n_runs is None:
        return (
            f"The verdict is about these fitted models {new}. It is not about the "
            "procedures that made them."
        )
    naming = verdict.naming()
    return runs_against_one(verdict, naming) or (
        f"The verdict is about these methods on this training set, tested {new}. It "
        "allows both for the training runs and for the test rows."
    )


def runs_against_one(verdict: Verdict, naming: Naming) -> str:
    """Return a sentence on the models that were trained once beside methods' runs."""
    n_runs = verdict.design.n_runs
    is_single = () if n_runs is None else n_runs == 1
    if not (names := list(compress(verdict.analysis.table.names, is_single))):
        return ""
    which = "the one fitted model" if len(names) == 1 else "the single fitted models"
    return (
        f"A method's mean over its runs is compared with {which} {naming.some(names)}, "
        "whose luck in training is not allowed for."
    )


def margin(verdict: Verdict, name: str = "margin") -> str:
    """Return what the claims about a margin mean, or nothing."""
    if (size := verdict.options.margin) is None:
        return ""
    return (
        f"The {name} for {visible(verdict.metric)} is {size:g}: non-inferior means "
        "shown not to be worse by that much, equivalent shown to be within it either "
        "way, and inferior shown to be worse by more, each by one-sided tests."
    )


def interval_name(alpha: float) -> str:
    """Return "95% interval"."""
    return f"{confidence_level(alpha)} interval"


def findings_of(notes: Iterable[Note | str]) -> list[str]:
    """Return the findings of the notes that bear on the verdict, without the advice."""
    parsed = (Note.from_text(n) if isinstance(n, str) else n for n in notes)
    return [note.finding for note in parsed if note.kind != "remark"]


def sentences(*parts: str) -> str:
    """Join the sentences that are not empty."""
    return " ".join(filter(None, parts))


def word(standing: Standing, anchor_role: str) -> str:
    """Return a model's verdict. Neither word for a tie says that models are equal."""
    undecided = "could be best" if anchor_role == "best" else "undecided"
    return {"anchor": anchor_role, "undecided": undecided}.get(standing, standing)


def word_of(verdict: Verdict, finding: Finding) -> str:
    """Return a finding's verdict, which is about the margin if there is one."""
    is_open = finding.margin_verdict == "inconclusive" or (
        finding.margin_verdict is None and finding.standing == "undecided"
    )
    if is_open and verdict.is_rough(finding.name):
        return "stopped early"
    is_directed = (
        verdict.analysis.reports_pairs and verdict.options.alternative != "two-sided"
    )
    if is_open and is_directed and finding.margin_verdict is None:
        return "not shown"  # The data may be quite conclusive in the other direction.
    return finding.margin_verdict or word(finding.standing, verdict.anchor_role)


def word_of_test(test: Pair | BreakdownRow) -> str:
    """Return the verdict on a from the test of no difference."""
    if test.winner is None:
        return "not shown" if is_one_sided(test) else "undecided"
    return "better" if test.winner == test.a else "worse"


def is_one_sided(test: Pair | BreakdownRow) -> bool:
    """Tell whether a test's interval has only one end."""
    return math.isinf(test.ci_low or 0) != math.isinf(test.ci_high or 0)
