"""Estimates with error bars: forward sampling, and annealed chains for rare evidence."""
