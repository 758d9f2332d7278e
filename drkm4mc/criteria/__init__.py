"""What cross-validation minimises.

A criterion takes the held-out sample, decision values by point, candidate and function, and the points'
signed shares. It returns one number for each candidate, or several rows of them: then each candidate
is judged by the row that is least for it over all folds.
"""

from drkm4mc.criteria.scores import CRITERIA, Criterion, brier, error_rate, hinge, log_loss, make_criterion, roc_auc

__all__ = ["CRITERIA", "Criterion", "brier", "error_rate", "hinge", "log_loss", "make_criterion", "roc_auc"]
