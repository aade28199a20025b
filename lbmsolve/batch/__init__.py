"""Many files at once, or one file on many workers: here, or on a Dask cluster."""
