"""`python -m snip_jax` is the `snip` command."""

from snip_jax.cli import main

if __name__ == "__main__":
    main()
