"""The propensity models, and the weighted sample (AIPW) that they make with an imputer."""
