"""Charts of training and of evaluation."""
