"""The default machine: a kernel with a learnt weight for each column, under the logistic loss."""
