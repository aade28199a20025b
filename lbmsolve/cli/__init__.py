"""One file a command: flags in, printing out."""
