"""What the long experiments share: a result file for each run, shards, cores and Slurm."""
