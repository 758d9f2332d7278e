"""What TRIPOD+AI (Collins and others, 2024) asks of a report besides its figures: sample size, methods and more."""

import pandas as pd

from drkm4mc import __version__
from drkm4mc.assessment.results.result import Assessment
from drkm4mc.assessment.sample_size import sample_size
from drkm4mc.missing.weighting.methods import METHODS
from drkm4mc.model.fitted import FittedModel
from drkm4mc.model.summary import Summary
from drkm4mc.reporting.page import Section

_REFERENCES = {
    "Collins et al., 2024": "Collins GS, Moons KGM, Dhiman P, et al. TRIPOD+AI statement. BMJ 2024;385:e078378.",
    "Friedman, 2001": (
        "Friedman JH. Greedy function approximation: a gradient boosting machine. Ann Stat 2001;29:1189–232."
    ),
    "Liu and Goldberg, 2023": (
        "Liu T, Goldberg Y. Kernel machines with missing covariates. Electron J Stat 2023. doi:10.1214/23-EJS2158."
    ),
    "Riley et al., 2020": (
        "Riley RD, Ensor J, Snell KIE, et al. Calculating the sample size required for "
        "developing a clinical prediction "
        "model. BMJ 2020;368:m441."
    ),
    "Robins et al., 1994": (
        "Robins JM, Rotnitzky A, Zhao LP. Estimation of regression coefficients when some regressors are not always "
        "observed. J Am Stat Assoc 1994;89:846–66."
    ),
    "Wolpert, 1992": "Wolpert DH. Stacked generalization. Neural Netw 1992;5:241–59.",
}
_FOR_THE_AUTHOR = [
    ("Title and abstract", "The target population, the outcome, and whether the model is developed or evaluated"),
    (
        "Background",
        "The healthcare context, the intended users and use, existing models, and known health inequalities",
    ),
    (
        "Data",
        "The source, the dates of accrual and follow-up, the setting and centres, eligibility, and treatments received",
    ),
    ("Preparation", "Any cleaning before this table was made, and how the predictors were chosen"),
    ("Outcome", "Its definition, how and when it was assessed, by whom, and whether blind to the predictors"),
    ("Predictors", "Their definitions and units, how and when they were measured, and why values are missing"),
    ("Participants", "Their flow, with the numbers excluded before this table"),
    ("Fairness", "The sociodemographic groups in which performance matters. The option by gives their figures"),
    ("Thresholds", "The reason for any threshold on the risk"),
    ("Ethics and involvement", "Approval, consent, and the part of patients and the public"),
    (
        "Open science",
        "Funding, conflicts of interest, the protocol, registration, and access to the data, code and model",
    ),
    ("Discussion", "Interpretation, limitations, how poor or missing inputs are handled in use, and next steps"),
]


def sample_size_section(result: Assessment, effective_rows: float) -> Section:
    size = sample_size(result.given.rows, effective_rows, result.metrics["observed"].to_dict())
    table = pd.DataFrame(
        {
            "Rows needed": map("{:,}".format, size.needed.values()),
            "Met": ["yes" if size.rows >= own else "no" for own in size.needed.values()],
        },
        [f"For {criterion}" for criterion in size.needed],
    )
    note = (
        f"By Riley's criteria, for {size.parameters:,} parameters, an effective sample "
        f"size of {size.rows:,}, and an R² of "
        f"{size.r2:.2f} (for a risk, Cox and Snell's). That R² follows from the cross-validated performance, but is at "
        "least 15% of the greatest possible. The criteria are for a regression on complete rows: a flexible model, or "
        "many missing values, may need more."
    )
    return Section("Sample size", tables={"": table}, notes=[note])


def methods_section(result: Assessment, development: list[str], validation: str) -> Section:
    """`development` and `validation` are sentences on how the model was made, and on how it was judged."""
    rows = result.given.rows
    predictors = [name for name in rows.schema.names if name != rows.outcome.exposure_column]
    named = f" ({', '.join(predictors)})" if len(predictors) <= 30 else ""
    incomplete = f"{result.rows - result.complete_rows:,}" if result.complete_rows < result.rows else "none"
    groups = f" in {result.groups:,} groups" if result.groups < result.rows else ""
    sentences = [
        (
            f"The outcome{f' ({rows.coding})' if rows.coding else ''} was predicted from "
            f"{len(predictors):,} predictors{named}."
        ),
        (f"The data had {result.rows:,} rows{groups}, of which {incomplete} lacked at least one predictor."),
        *([f"The weights were {rows.weighting}."] if rows.weighting else []),
        *development,
        validation,
        *result.task.notes(result.predictions.as_given),
    ]
    if result.has_figures_if_complete:
        sentences.append(
            "Performance is given for the rows as observed and, by augmented inverse "
            "probability weighting (Robins et al., "
            "1994), had they been complete."
        )
    sentences.append(
        f"The analysis used drkm4mc {__version__}, and is reported after TRIPOD+AI (Collins et al., 2024)."
    )
    paragraph = " ".join(sentences)
    cited = [reference for citation, reference in _REFERENCES.items() if citation in paragraph]
    return Section("A paragraph for the Methods", notes=[paragraph, *cited])


def development_of(model: FittedModel) -> list[str]:
    """In sentences, from what the fit recorded."""
    summary = model.summary
    sentences = [_about_the_learner(summary), *_about_the_gaps(summary)]
    if summary.class_weight:
        sentences.append("The classes were reweighted, so the probabilities are not risks.")
    return sentences + ["The model was then recalibrated on rows from a new site."] * bool(summary.recalibrated)


def _about_the_learner(summary: Summary) -> str:
    if summary.kernel != "learnt":
        chosen = "chosen by cross-validation" if summary.candidates > 1 else "fixed in advance"
        return (
            f"The model was a kernel machine (Liu and Goldberg, 2023) with the {summary.kernel} kernel and the "
            f"{summary.loss} loss, whose settings were {chosen}."
        )
    kernel = (
        "a kernel machine (Liu and Goldberg, 2023) with a Matérn and additive kernel, weighted by marginal likelihood"
    )
    others = {"gradient-boosted trees (Friedman, 2001)": summary.tree_share, "a ridge regression": summary.line_share}
    parts = [f"{name}, with a share of {share:.0%}" for name, share in others.items() if share >= 0.005]
    if not parts:
        return f"The model was {kernel}, fitted under the {summary.loss} loss."
    return (
        f"The model was {kernel}, stacked (Wolpert, 1992) on cross-validated predictions with "
        f"{', and '.join(parts)}. Each was fitted "
        f"under the {summary.loss} loss."
    )


def _about_the_gaps(summary: Summary) -> list[str]:
    method = METHODS[summary.method]
    if summary.structure == "none":
        return []
    if not method.uses_propensity:
        return ["It was fitted to the complete cases alone, which were assumed to represent all the rows."]
    if summary.future_gaps == "same":
        return [
            "The package's doubly robust correction, which is for complete future rows, was not applied. All the rows "
            "were used, with single imputation from the other predictors and "
            "missingness indicators. It thus "
            "predicts for people whose values go missing as in these data."
        ]
    floor = f"{summary.min_propensity or 1:.2g}"
    if not method.uses_imputer:
        how = f"The complete cases were weighted by their inverse probabilities of being complete, truncated at {floor}"
    elif summary.min_propensity == 1:
        how = "Missing values were handled by stacked multiple imputation"
    else:
        how = (
            "Missing values were handled by augmented inverse probability weighting "
            "(Robins et al., 1994), which combines "
            f"multiple imputation with probabilities of being complete, truncated at {floor}"
        )
    return [
        f"{how}.",
        f"The assumption was this: {summary.assumption}.",
        "A prediction averages over any missing values.",
    ]


def authors_section() -> Section:
    note = "TRIPOD+AI asks for these too, and the table cannot tell them. Its checklist is at tripod-statement.org."
    return Section("What only the author can supply", lines=_FOR_THE_AUTHOR, notes=[note])
