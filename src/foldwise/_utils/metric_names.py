"""What a metric's name says about its direction."""

import re

_LOSSES = re.compile(
    r"[nrw]?(rmsl?e|msl?e|m(ed|d)?a[de])(p|c|cv)?|[sw]?mape|mphe|mase|rmsse|l[12]|"
    r"m?err(or)?s?|m?(log)?loss(es)?|brier|entropy|xent(ropy)?|hamming|huber|time|"
    r"seconds|secs?|duration|"
    r"deviance|costs?|perplexity|[wc]er|ece|[ab]ic|nll|crps|regret|latency|runtime|"
    r"pinball|crossentropy|misclassification|davies"
)
_GAINS = re.compile(
    r"acc(uracy)?|au(ro|pr)?c|roc|f\d|fbeta|r2|r²|precision|recall|sensitivity|"
    r"specificity|mcc|matthews|kappa|jaccard|n?dcg|mrr|bleu|rouge|explained|silhouette|correct|grade|reward"
)
_WEAK_LOSSES = {"l1", "l2", "time", "entropy", "hamming", "huber"}
# These words in a name mean that a loss has been turned into a score.
_REVERSALS = re.compile(
    r"neg(ative|ated)?|minus|d2|inverse|reduction|savings?|saved|gain|improvement|skill"
)


def words_of(name: object) -> list[str]:
    """Return the words of a label in lower case, whatever separates them."""
    return re.findall(
        r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z][a-z]|[A-Z]{3})", " ", str(name)).lower()
    )


def direction_of_name(name: str) -> bool | None:
    """Return whether greater is better for a metric of this name, if that is clear."""
    words = words_of(name)
    is_loss, is_gain, is_reversed = (
        any(map(kind.fullmatch, words)) for kind in (_LOSSES, _GAINS, _REVERSALS)
    )
    # In a name such as "l2 accuracy", the word "accuracy" sets the direction.
    if is_gain and is_loss:
        is_loss = any(_LOSSES.fullmatch(w) for w in words if w not in _WEAK_LOSSES)
    is_reversed |= bool(re.match(r"\s*1?\s*[-\N{MINUS SIGN}/]", name))
    if is_loss == is_gain:
        return None
    if is_loss:
        return is_reversed
    return None if is_reversed else True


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
