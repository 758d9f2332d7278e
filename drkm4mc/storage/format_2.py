"""From the tree of version 0.2.0's saved models to that of format 3."""

from typing import Any

import numpy as np

from drkm4mc.storage.tree import Part
from drkm4mc.tables.schema import encoded_spans

# The rule for these files is fixed, so that they predict the same however new fits are tuned.
_MATERIAL_DISTANCE = 0.05
_MATERIAL_RELATIVE_DISTANCE = 0.25
_USED_SHARE = 0.15
_OLD_FIGURES = (
    "The figures for complete rows are from an earlier version, which did not withhold them where they rest on the "
    "imputer. Check them with validate before you quote them."
)


def migrate(tree: Part) -> Part:
    """Changes the tree in place."""
    model = tree.fields
    rule, summary = model["rule"].fields, model["summary"].fields
    relevance = model.pop("relevance")
    labels, class_weight = model.pop("classes"), model.pop("class_weight")
    outcome = Part("classes", {"labels": labels, "order": np.arange(len(labels)), "weight": class_weight})
    model |= {"outcome": outcome, "weight_column": None, "shows_lone_rows": True}
    model |= {"event_column": None, "event_values": (), "case_mix": None, "updates": {}}
    model["keeps_codes"] = True  # it was trained on them
    model["schema"].fields["level_means"] = {}
    for population in (model["population"], rule["completion"]):
        if population.name == "normal population":
            population.fields["two_valued"] = {}

    commonest_share = float(model["population"].fields["normals"].fields["prior"].max())
    is_learnt = model["rule"].name == "learnt rule"
    can_choose = is_learnt and summary["method"] == "dr"
    stored_choice = summary["future_gaps"]
    summary["questions"] = _questions(summary, commonest_share) if can_choose else None
    if stored_choice == "auto":
        summary["future_gaps"] = (
            "same" if summary["questions"] and not summary["questions"].fields["differ"] else "random"
        )
    if is_learnt:
        del rule["class_shift"]  # the class weights give it
        rule |= {"outcome": outcome, "forest": None, "future_gaps": summary["future_gaps"]}
        rule["relevance_by_estimand"] = dict.fromkeys(["random", "same"] if can_choose else ["random"], relevance)
        widths = [span.stop - span.start for span in encoded_spans(model["schema"].fields["levels"])]
        _rank_flags(rule, np.repeat(relevance, widths))
        for name in ("as_given", "if_complete"):
            rule[name] = Part(
                "mixed function", {"kernel": rule[name], "forest_weight": 0.0, "offsets": None, "spread": None}
            )

    weights = dict(zip(summary["class_rows"], class_weight.tolist(), strict=True))
    summary["class_weight"] = weights if np.ptp(class_weight) else None
    summary |= {"baseline_error": 1 - commonest_share, "weighting": None, "tree_share": 0.0}
    summary |= {"outcome": "classes", "about_outcome": "", "recalibrated": None, "imputed_share": 1.0}
    _gather_figures(summary, stored_choice)
    return tree


def _questions(summary: dict[str, Any], commonest_share: float) -> Part | None:
    """The format does not say whether the propensities were known, and has no comparison if no row was complete."""
    if summary["structure"] == "none":
        return None
    fields = {"distance": 0.0, "differ": False, "known_propensities": False, "comparison": ""}
    fields["moved"] = "probability by {:.2f}"
    if stored := summary["questions"] and summary["questions"].fields:
        fields["distance"] = stored["distance"]
        fields["differ"] = stored["distance"] > min(
            _MATERIAL_DISTANCE, _MATERIAL_RELATIVE_DISTANCE * (1 - commonest_share)
        )
        fields["comparison"] = (
            "Brier score of complete rows: if future gaps arise as here, {:.3f} with 'same' and {:.3f} with 'random'; "
            "if future rows are complete, {:.3f} with 'same' and {:.3f} with 'random'."
        ).format(*stored["as_given"], *stored["if_complete"])
    return Part("questions", fields)


def _rank_flags(rule: dict[str, Any], by_value: np.ndarray) -> None:
    """The format has no relevance for a flag. Its scale in the kernel gives an order, but nothing to set beside it."""
    flags = rule["filling"].fields["flags"].fields
    flags["is_heard"] = np.ones(len(flags["rate"]), bool)
    scales = rule["as_given"].fields["basis"].fields["scales"]
    flag_scales = scales[len(scales) - len(flags["rate"]) :]
    order_alone = 1e-9 * flag_scales / flag_scales.max(initial=1e-300)
    is_used = by_value > _USED_SHARE * max(by_value.max(), order_alone.max(initial=0))
    flags["raises_flag"] = np.zeros(len(by_value), bool)
    counted = []
    for flag in np.argsort(-order_alone, kind="stable"):
        columns = np.flatnonzero(flags["flag_of"] == flag)
        used = columns[is_used[columns]]
        flags["raises_flag"][used if len(used) else columns] = True
        counted += used[:1].tolist()
    unflagged = np.flatnonzero(is_used & flags["familiar"] & (flags["flag_of"] < 0))
    flags["counted"] = np.array([*counted, *unflagged], int)


def _gather_figures(summary: dict[str, Any], stored_choice: str) -> None:
    """The figures for complete rows were always those of "random". The others were of the stored choice."""
    error, if_complete, as_given = (summary.pop(name) for name in ("cv_error", "scores", "observed_scores"))
    if if_complete is None and error is not None:
        if_complete = Part("scores", {"error": error} | dict.fromkeys(["low", "high", "auc", "brier"]))
    summary["figures"] = {}
    if if_complete is None:
        return

    def figures(as_given: Part | None, if_complete: Part | None) -> Part:
        withheld = None if if_complete else "the version that fitted this model did not measure them"
        return Part("figures", {"as_given": as_given, "if_complete": if_complete, "withheld": withheld})

    if summary["structure"] == "none":
        summary["figures"] = dict.fromkeys(["random", "same"], figures(as_given, if_complete))
        return
    differ = summary["questions"] and summary["questions"].fields["differ"]
    was_mixed = stored_choice == "auto" and differ
    summary["figures"] = {
        "random": figures(as_given if stored_choice == "random" else None, if_complete),
        "same": figures(None if was_mixed or stored_choice == "random" else as_given, None if differ else if_complete),
    }
    summary["notes"] = [*summary["notes"], _OLD_FIGURES]
