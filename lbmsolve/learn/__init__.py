"""Learning from data and rules, and the machine as a layer in PyTorch."""
