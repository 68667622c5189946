"""SRBench (La Cava et al., 2021) as a batch job, and its report."""
