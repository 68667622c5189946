"""The fitted law: finding it, judging it, and getting it out."""
