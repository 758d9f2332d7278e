"""From labelled rows with gaps to estimates of the measures, with confidence intervals."""
