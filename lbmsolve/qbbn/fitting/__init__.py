"""Learning the parameters marked `?` from worlds, by maximum likelihood."""
