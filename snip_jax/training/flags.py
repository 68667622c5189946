"""The training command's flags: ml-collections' overrides, with short errors."""

import argparse
import runpy
import sys
from pathlib import Path

from absl import flags
from ml_collections import ConfigDict
from ml_collections.config_flags import config_flags

from snip_jax.training import presets


def parse_flags(argv: list[str], usage: str) -> tuple[ConfigDict, str]:
    """The config with its overrides, and the training folder. Raises ValueError on a bad flag."""
    if {"-h", "--help"} & set(argv):
        print(f"{usage}\nThe fields, with the paper's values:\n\n{presets.paper()}")
        sys.exit(0)
    parser = argparse.ArgumentParser(add_help=False, allow_abbrev=False, exit_on_error=False)
    parser.add_argument("--config")
    parser.add_argument("--workdir")
    values = flags.FlagValues()
    try:
        given, overrides = parser.parse_known_args(argv)
        if not given.config:
            raise ValueError("Name a config, such as --config=configs/pretrain.py:smoke.")
        config, name = _read_config(given.config)
        config_flags.DEFINE_config_dict("config", config, flag_values=values, sys_argv=overrides)
        _, *unread = values(overrides)
    except (argparse.ArgumentError, flags.Error, config_flags.FlagOrderError) as error:
        raise ValueError(f"{' '.join(str(error).splitlines())} (see --help)") from None
    except (KeyError, AttributeError) as error:
        cause = error.__context__ if isinstance(error.__context__, KeyError) else error
        hint = " ".join(str(cause.args[0]).splitlines())
        raise ValueError(f"The config has no such field: {hint} (see --help)") from None
    if unread:
        raise ValueError(f"Cannot read {unread[0]!r}: write a flag as --config.FIELD=VALUE.")
    return values.config, given.workdir or f"runs/{name}"


def _read_config(source: str) -> tuple[ConfigDict, str]:
    """A config and its name. ml-collections' own loader of files fails on Python 3.15."""
    if source in presets.PRESETS:
        return presets.get_config(source), source
    stem, colon, preset = source.partition(".py:")
    path = Path(f"{stem}.py" if colon else source)
    if path.suffix != ".py" or not path.is_file():
        names = ", ".join(presets.PRESETS)
        raise ValueError(f"There is no config {source}: name a Python file, or one of {names}.")
    get_config = runpy.run_path(str(path)).get("get_config")
    if get_config is None:
        raise ValueError(f"{path} must define get_config, as configs/pretrain.py does.")
    return get_config(preset) if preset else get_config(), preset or path.stem
