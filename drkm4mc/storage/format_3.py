"""From the tree of version 0.3.0's saved models to that of format 4."""

from typing import Any

from drkm4mc.storage.tree import Part


def migrate(tree: Part) -> Part:
    """Changes the tree in place."""
    model = tree.fields
    if model["outcome"].name == "numbers":
        _separate_the_bounds(model["outcome"].fields, model["rule"].fields["outcome"].fields)
    return tree


def _separate_the_bounds(of_model: dict[str, Any], of_rule: dict[str, Any]) -> None:
    """Format 3 had two pairs of bounds. The rule kept its means within one, and the model its outcomes in the other."""
    del of_model["least"], of_model["most"]
    of_rule["floor"], of_rule["ceiling"] = of_rule.pop("least"), of_rule.pop("most")
