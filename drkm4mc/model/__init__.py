"""The fitted model: the one value that prediction, assessment, plots and the model file take."""
