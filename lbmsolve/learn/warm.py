"""Compiles the training kernel."""

from lbmsolve.learn.training import train


def warm() -> None:
    train({"x": [0, 1], "y": [0, 1]}, "y", epochs=1)
