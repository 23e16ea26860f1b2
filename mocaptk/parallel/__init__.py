"""Work on several processes: local workers, a Dask cluster and torch.distributed."""
