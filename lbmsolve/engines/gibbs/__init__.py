"""The `gibbs` engine, and its twin for CUDA."""
