"""Pre-training: `presets.get_config` makes a config, and `loop.train` runs it."""
