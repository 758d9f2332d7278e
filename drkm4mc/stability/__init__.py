"""Choosing a linear classifier that is stable as well as accurate (Sun, Cheng & Liu)."""

from drkm4mc.stability.instability import dbi
from drkm4mc.stability.perturbation import Perturbation, difference_interval, perturb
from drkm4mc.stability.selection import Selection, select_stable

__all__ = ["Perturbation", "Selection", "dbi", "difference_interval", "perturb", "select_stable"]
