"""The training command's flags: ml-collections' own, with short errors."""

import sys
from pathlib import Path

from absl import flags
from ml_collections import ConfigDict, config_flags

from snip_jax.training import presets


def parse_flags(argv: list[str], usage: str) -> tuple[ConfigDict, str]:
    """The config with its overrides, and the training folder. Raises ValueError on a bad flag."""
    values, argv = flags.FlagValues(), _join_config_flag(argv)
    given = next((arg.removeprefix("--config=") for arg in argv if arg.startswith("--config=")), "")
    if {"-h", "--help"} & set(argv):
        print(f"{usage}\nThe fields, with the paper's values:\n\n{presets.paper()}")
        sys.exit(0)
    if not given:
        raise ValueError("Name a config, such as --config=configs/pretrain.py:smoke. See --help.")
    source = f"{presets.__file__}:{given}" if given in presets.PRESETS else given
    path, _, preset = source.partition(".py:")
    if not Path(f"{path}.py" if preset else path).is_file():
        raise ValueError(
            f"There is no config {given}: name a file, or one of {', '.join(presets.PRESETS)}."
        )
    argv = [f"--config={source}" if arg.startswith("--config=") else arg for arg in argv]
    config_flags.DEFINE_config_file("config", flag_values=values, sys_argv=argv)
    flags.DEFINE_string("workdir", f"runs/{preset or Path(path).stem}", "", flag_values=values)
    try:
        _, *unread = values(argv)
    except (flags.Error, KeyError, AttributeError, config_flags.FlagOrderError) as error:
        # ml-collections puts a config file's whole traceback into the message.
        lines = str(error.args[0]).strip().splitlines()
        cause = lines[-1] if any("Traceback" in line for line in lines) else " ".join(lines)
        raise ValueError(f"{cause.removeprefix('ValueError: ')} See --help.") from None
    if unread:
        raise ValueError(f"Cannot read {unread[0]!r}: write a flag as --config.FIELD=VALUE.")
    return values.config, values.workdir


def _join_config_flag(argv: list[str]) -> list[str]:
    if "--config" not in argv[:-1]:
        return argv
    at = argv.index("--config")
    return [*argv[:at], f"--config={argv[at + 1]}", *argv[at + 2 :]]
