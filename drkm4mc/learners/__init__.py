"""From a weighted sample to a rule. Each learner has one folder, with its fit and its rule."""
