"""One file per test. Each gives an Inference, which is all that the analysis uses."""
