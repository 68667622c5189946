"""Pre-train SNIP.

    python -m snip_jax.train --config=configs/pretrain.py[:PRESET] [--workdir DIR] [--config.steps=N]

The presets are small, 1d, paper_small and smoke; with none, it is the paper's config. Without a
checkout, --config=PRESET does the same. Start the same command again to resume.
"""

# Every data worker imports this module, so JAX and TensorFlow are imported only when it runs.
import os
import sys


def main(argv: list[str]) -> int:
    """Run the command and return its exit status: 2 for bad input, 1 for a run that failed."""
    from snip_jax.training.flags import parse_flags

    try:
        config, workdir = parse_flags(argv, __doc__)
        from snip_jax.training.allocator import keep_scratch_memory
        from snip_jax.training.errors import TrainingError
        from snip_jax.training.loop import train

        keep_scratch_memory()
        try:
            step, signal = train(config, workdir)
        except TrainingError as error:
            print(f"Error: {error} The last good checkpoint is intact.", file=sys.stderr)
            return 1
    except ValueError as error:
        print(f"Error: {error}", file=sys.stderr)
        return 2
    if signal:
        print(f"Stopped at step {step:,}. Run the same command to go on.", file=sys.stderr)
        return 128 + signal
    print(f"Finished at step {step:,}. Use it: snip_jax.load({workdir!r})", file=sys.stderr)
    return 0


if __name__ == "__main__":
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "2")
    sys.exit(main(sys.argv))
