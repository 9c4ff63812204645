"""Words for how a comparison was made: its splits, its test and its adjustment."""

from foldwise._analysis.analysis import Analysis
from foldwise._report import numbers
from foldwise._report.table import visible
from foldwise._utils.typing import Ints
from foldwise._utils.wording import count

_ADJUSTMENTS = {
    "holm": "Holm's method",
    "bonferroni": "Bonferroni's method",
    "fdr_bh": "the Benjamini-Hochberg method (false discovery rate)",
    "max-t": "the step-down max-t method",
}


def metric(analysis: Analysis) -> str:
    """Return the judged metric and its direction."""
    direction = "higher" if analysis.sample.sign > 0 else "lower"
    return f"{visible(analysis.metric)} ({direction} is better)"


def splits(analysis: Analysis) -> str:
    """Return the number, kind and sizes of the splits."""
    design = analysis.sample.design
    text = count(len(design.ratios), "split")
    if design.splitter is not None:
        seed = "" if design.seed is None else f", seed {design.seed}"
        text += f" ({visible(design.splitter)}{seed})"
    if design.n_train is None or design.n_test is None:
        return f"{text} with a nominal test-to-training ratio of {design.r_bar:.3g}"
    n_train, n_test = _span(design.n_train), _span(design.n_test)
    return f"{text} of {n_train} training and {n_test} test rows"


def _span(sizes: Ints) -> str:
    least, most = sizes.min(), sizes.max()
    return f"{least:,}" if least == most else f"{least:,} to {most:,}"


def sidedness(analysis: Analysis) -> str:
    """Return "two-sided", or the one direction that is tested."""
    alternative = analysis.options.alternative
    if alternative == "two-sided":
        return alternative
    direction = "positive" if alternative == "greater" else "negative"
    return f"one-sided for a {direction} difference"


def adjustment(analysis: Analysis, from_pairs: bool) -> str:
    """Return a sentence on what the p-values and the intervals allow for."""
    if not from_pairs:
        return (
            "P-values and intervals are Bonferroni-adjusted for "
            f"{len(analysis.ranking) - 1:,} comparisons with the best mean."
        )
    n_pairs = len(analysis.pair_tests.pairs)
    if n_pairs == 1:
        return "With one comparison, the p-value and the interval are unadjusted."
    if analysis.options.adjust == "none":
        return f"P-values and intervals are unadjusted for the {n_pairs:,} comparisons."
    return (
        f"P-values are adjusted for {n_pairs:,} comparisons by "
        f"{_ADJUSTMENTS[analysis.options.adjust]}; intervals are per pair, unadjusted."
    )


def test(analysis: Analysis, from_pairs: bool) -> str:
    """Return the test and its adjustment, as a caption states them."""
    return (
        f"Corrected resampled t-test, {sidedness(analysis)}, alpha = "
        f"{analysis.options.alpha:g}. {adjustment(analysis, from_pairs)}"
    )


def interval_name(analysis: Analysis) -> str:
    """Return "95% interval"."""
    return f"{numbers.level(analysis.options.alpha)} interval"


def printed_note(note: str) -> str:
    """Return a whole note as one paragraph."""
    return "Note: " + note.replace("\n", " ")


def findings_of_notes(analysis: Analysis) -> list[str]:
    """Return the notes that bear on the verdict, without their advice."""
    return [note.partition("\n")[0] for note in analysis.notes if "\n" in note]


def blocks(n_models: int, n_blocks: int, r_bar: float) -> str:
    """Return what an ANOVA or a Tukey test was run on."""
    if r_bar == 0:
        return f"{n_models:,} models on {n_blocks:,} independent blocks"
    return (
        f"{n_models:,} models on {n_blocks:,} splits, corrected for their overlap "
        f"(r_bar = {r_bar:.3g})"
    )
