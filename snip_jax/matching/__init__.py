"""Which of many known formulas describes a table: by their latents first, and then by fitting."""
