"""Search algorithms on the machine, one a file."""
