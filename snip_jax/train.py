"""Pre-train SNIP.

    python -m snip_jax.train --config=configs/pretrain.py[:PRESET] [--workdir DIR]
                             [--config.steps=N] [--config.FIELD=VALUE ...]

The presets are small, 1d, paper_small and smoke; with none, it is the paper's config. Without a
checkout, write --config=PRESET or --config=paper. Run the same command again to resume.
"""

# Every data worker imports this module, so JAX and TensorFlow are imported only when it runs.
import logging
import os
import sys

from snip_jax.training.errors import TrainingError


def main(argv: list[str]) -> int:
    """Run the command and return its exit status: 2 for bad input, 1 for a run that failed."""
    try:
        from snip_jax.training.flags import parse_flags

        config, workdir = parse_flags(argv, __doc__)
        from snip_jax.training.allocator import keep_scratch_memory
        from snip_jax.training.loop import train

        keep_scratch_memory()
        step, signal = train(config, workdir)
    except ModuleNotFoundError as error:
        return _say(2, f"Error: {error}. Training needs more libraries: install snip-jax[train].")
    except ValueError as error:
        return _say(2, f"Error: {error}")
    except TrainingError as error:
        return _say(1, f"Error: {error}\nThe last good checkpoint, if there is one, is intact.")
    if signal:
        return _say(128 + signal, f"Stopped at step {step:,}. Run the same command to go on.")
    return _say(0, f"Finished at step {step:,}. To use the weights: snip_jax.load({workdir!r})")


def _say(status: int, message: str) -> int:
    print(message, file=sys.stderr, flush=True)
    return status


if __name__ == "__main__":
    # TensorFlow only moves batches here, and its notes on kernels and drivers would mislead.
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
    os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "0")
    log = logging.getLogger("snip_jax")
    log.addHandler(logging.StreamHandler())
    log.setLevel(logging.INFO)
    log.propagate = False
    logging.getLogger("absl").setLevel(logging.CRITICAL)  # Orbax logs the errors that it raises
    status = main(sys.argv)
    if status in (1, 2):
        os._exit(status)  # at a normal exit, JAX would wait for hosts that are waiting for this one
    sys.exit(status)
