"""The Logical Boltzmann Machine: the translation, energy and free energy."""
