"""The paper's three ways of turning rows with gaps into a weighted sample."""

from dataclasses import dataclass

from drkm4mc.options import check_choice


@dataclass(frozen=True)
class Method:
    """A method is defined by which of the two nuisance models it uses."""

    name: str
    title: str
    uses_propensity: bool
    uses_imputer: bool


DR = Method("dr", "Doubly robust", uses_propensity=True, uses_imputer=True)
WCC = Method("wcc", "Weighted-complete-case", uses_propensity=True, uses_imputer=False)
CC = Method("cc", "Complete-case", uses_propensity=False, uses_imputer=False)
METHODS = {method.name: method for method in (DR, WCC, CC)}


def method_named(name: str) -> Method:
    check_choice("method", name, METHODS)
    return METHODS[name]
