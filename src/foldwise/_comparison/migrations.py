"""What earlier releases stored, brought up to the current format."""

from typing import Any

from foldwise._utils.documents import TEXT, Document, plain, sequence
from foldwise._utils.notes import Note

_OBJECTS = sequence(plain(dict))


def upgraded(document: Document) -> Document:
    """Return the document with the entries that later versions added."""
    if document["format_version"] == 1:
        document = _to_version_2(document)
    if document["format_version"] <= 2:
        document = _to_version_3(document)
    if document["format_version"] <= 3:
        document = _to_version_4(document)
    if document["format_version"] <= 4:
        document = document | {"design": document["design"] | {"is_pooled": False}}
    if document["format_version"] <= 5:
        metrics = list(map(_with_shares, _OBJECTS.read(document["metrics"])))
        document = document | {"metrics": metrics}
    return document


def _with_shares(entries: Document) -> Document:
    """Give each subgroup the whole margin, as old files do not mark totals."""
    subgroups = [
        each
        | {"levels": [own | {"share": 1.0} for own in _OBJECTS.read(each["levels"])]}
        for each in _OBJECTS.read(entries["subgroups"])
    ]
    in_time = entries.get("in_time")
    entries = entries | {"subgroups": subgroups}
    return entries | {"in_time": _with_shares(in_time)} if in_time else entries


def _to_version_2(document: Document) -> Document:
    per_metric: Document = {
        "greater_is_better": document["greater_is_better"],
        "is_negated": False,
        "rows": None,
        "notes": [],
    }
    unknown = dict.fromkeys(("n_rows", "n_groups", "n_positives", "horizon"))
    notes = map(Note.from_text, sequence(TEXT).read(document["run_notes"]))
    return document | {
        "metrics": [m | per_metric for m in _OBJECTS.read(document["metrics"])],
        "design": document["design"] | unknown,
        "run_notes": [note._asdict() for note in notes],
        "n_run": None,
        # Version 1 saved infinite numbers as text, and did not mark them.
        "non_finite_params": [
            [row, key]
            for row, params in enumerate(
                _OBJECTS.read(document["candidate_params"] or [])
            )
            for key, value in params.items()
            if value in ("inf", "-inf")
        ],
    }


def _to_version_3(document: Document) -> Document:
    design, k = document["design"], len(document["names"])
    n_positives = design["n_positives"]

    def metric(entries: Document) -> Document:
        rows = entries["rows"]
        return entries | {
            # Version 2 had one number of degrees of freedom for all pairs.
            "rows": rows and rows | {"df": [[rows["df"]] * k] * k},
            "is_direction_assumed": False,
            "label": None,
            "subgroups": [],
            "positives": n_positives and {"label": None, "n_rows": n_positives},
        }

    kind = "test set" if design["ratios"] == [0] else "splits"
    return document | {
        "options": {"method": "corrected", "margin": None} | document["options"],
        "design": design | {"kind": kind, "n_periods": None, "n_runs": None},
        "metrics": list(map(metric, _OBJECTS.read(document["metrics"]))),
    }


def _to_version_4(document: Document) -> Document:
    def without_terms(entries: Document) -> Document:
        # Earlier versions took each variance at the estimate, and keep that verdict.
        return entries | {"rows": entries["rows"] and entries["rows"] | {"terms": None}}

    def metric(entries: Document) -> Document:
        subgroups = [
            each | {"levels": [*map(without_terms, _OBJECTS.read(each["levels"]))]}
            for each in _OBJECTS.read(entries["subgroups"])
        ]
        entries = without_terms(entries) | {"subgroups": subgroups, "in_time": None}
        if entries["rows"] and design["kind"] == "splits" and not design["horizon"]:
            entries["rows"]["df"] = _capped_by_splits(entries)
        return entries

    added = {"n_tested": None, "prefers_rows": False, "weighs_fits_only": False}
    design = document["design"] | added
    metrics = list(map(metric, _OBJECTS.read(document["metrics"])))
    return document | {"design": design, "metrics": metrics}


def _capped_by_splits(entries: Document) -> list[list[float]]:
    """Return the by-row test's df, which earlier versions kept below the splits."""
    most = [max(len(row) - row.count(None) - 1, 1) for row in entries["scores"]]
    return [
        [min(a, b, a if df is None else df) for b, df in zip(most, row, strict=False)]
        for a, row in zip(most, entries["rows"]["df"], strict=False)
    ]


def upgraded_design(held: Any) -> Any:
    """Return the design in a pickle of Predictions as dicts. 0.5.0 pickled objects."""
    if isinstance(held, dict):
        return held

    def as_dict(value: Any, *nested: str) -> Any:
        state = value and vars(value)
        return state and state | {key: as_dict(state[key]) for key in nested}

    targets = as_dict(held.holdout, "units", "dates")
    splits = as_dict(held.splits, "design", "facts")
    splits = splits and splits | as_dict(held.splits.layout, "units")
    return vars(held) | {"targets": targets, "splits": splits, "given": None}
