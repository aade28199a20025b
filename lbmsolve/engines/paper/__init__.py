"""The four engines of the LBM paper."""
