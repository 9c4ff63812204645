"""What a metric's name says about its direction."""

import re

# Each pattern must match all the words of a name, apart from its qualifiers.
_LOSSES = re.compile(
    r"[nrw]?(rmsl?e|msl?e|m(ed|d)?a[de])(p|c|cv)?|[sw]?mape|mphe|mase|rmsse|l[12]|"
    r"(root )?((squared?|abs(olute)?) )(log |percentage )?errors?|"
    r"((max|coverage|(mis)?classification|word|character|reconstruction) )?"
    r"m?err(or)?s?|"
    r"(m?log ?|(zero one|label ranking|mse|mae) )?loss(es)?|"
    r"(brier|hinge|huber|pinball|l[12]|(cross ?)?entropy)( loss)?|xent(ropy)?|"
    r"hamming (loss|distance)|(gamma |poisson |tweedie )?deviance|"
    r"(fit |wall |run ?|inference |training )?time|seconds|secs?|duration|latency|"
    r"costs?|perplexity|[wc]er|ece|[ab]ic|nll|crps|regret|misclassification|"
    r"davies bouldin"
)
_GAINS = re.compile(
    r"(balanced |top )?acc(uracy)?|(roc |pr )?au(ro|pr)?c( roc| pr)?|roc|"
    r"f\d|fbeta|(adj(usted)? )?r[2²]|(label ranking )?precision|recall|sensitivity|"
    r"specificity|mcc|matthews( corrcoef| correlation)?|(cohens? )?kappa|jaccard|"
    r"d2( absolute error| brier| log loss| pinball| tweedie)?|explained variance|"
    r"n?dcg|mrr|bleu|rouge( ?[12l])?|silhouette|correct|grade|reward"
)
# These say where a metric was measured, how it was averaged, or in which unit.
_QUALIFIERS = re.compile(
    r"test|train|val|valid|validation|eval|dev|holdout|oof|oob|cv|metrics?|"
    r"mean|median|average|avg|total|macro|micro|weighted|samples|binary|multi(class)?|"
    r"sparse|categorical|quadratic|ov[or]|scores?|rate|percent|pct|is|n|num|ms|"
    r"at|cut|(top)?\d+|k"
)
# As in "-rmse", "1 - error" and "1/error".
_NEGATION = re.compile(r"\s*1?\s*[-\N{MINUS SIGN}/]")
_REVERSALS = {"neg", "negative", "negated", "minus", "inverse", "d2"}


def words_of(name: object) -> list[str]:
    """Return the words of a label in lower case, whatever separates them."""
    return re.findall(
        r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z][a-z]|[A-Z]{3})", " ", str(name)).lower()
    )


def known_direction(name: str) -> bool | None:
    """Return whether greater is better, if the whole name is that of a known metric.

    Part of a name proves nothing. For example, "accuracy_drop" is a loss.
    """
    negation = _NEGATION.match(name)
    words = words_of(name[negation.end() :] if negation else name)
    if not words or words[0].isdigit():
        return None
    core = " ".join(word for word in words if not _QUALIFIERS.fullmatch(word))
    core, n_negations = re.subn(r"^neg(ated)? ", "", core)
    is_negated = bool(negation) != bool(n_negations)
    if _GAINS.fullmatch(core):
        return None if is_negated else True
    # A name such as "latency_score" may be a loss that was turned into a score.
    is_unclear = "score" in words and not core.startswith(("brier", "davies"))
    return is_negated if _LOSSES.fullmatch(core) and not is_unclear else None


def direction_of_name(name: str) -> bool | None:
    """Return the direction that a name suggests, as "business_cost" does by its end.

    This is enough for a caution. Only `known_direction` is safe for ranking models.
    """
    words = words_of(name)
    if (known := known_direction(name)) is not None or not words:
        return known
    is_reversed = _NEGATION.match(name) or not _REVERSALS.isdisjoint(words)
    return None if is_reversed else known_direction(words[-1])


def is_in_target_units(name: str) -> bool:
    """Tell whether a metric of this name scales with the target."""
    units = {
        "rmse",
        "mse",
        "mae",
        "medae",
        "squared",
        "absolute",
        "cost",
        "crps",
        "pinball",
    }
    words = set(words_of(name))
    return bool(words & units) and not words & {"percentage", "d2"}


def is_share(name: str) -> bool:
    """Tell whether a metric of this name is a share of something."""
    shares = r"acc(uracy)?|au(ro|pr)?c|f\d|fbeta|precision|recall|jaccard"
    return any(re.fullmatch(shares, word) for word in words_of(name))
