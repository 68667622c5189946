"""The package's metadata. Lower bounds admit what Colab's TPU runtime has installed."""

from pathlib import Path

from setuptools import find_packages, setup

TRAINING = [
    "absl-py>=1.4",
    "ml-collections>=1.1",
    "optax>=0.2.6",
    "orbax-checkpoint>=0.11.25",
    "psutil>=5.9",
    "tensorboardX>=2.6",
]

setup(
    name="snip-jax",
    version="0.1.0",
    description="Find the formula behind a table in seconds: SNIP symbolic regression in JAX",
    long_description=Path(__file__).with_name("README.md").read_text(encoding="utf-8"),
    long_description_content_type="text/markdown",
    author="The snip-jax authors",
    license="MIT",
    python_requires=">=3.13",
    packages=find_packages(include=["snip_jax", "snip_jax.*"]),
    package_data={"snip_jax": ["py.typed", "data/left_out.txt", "weights/*.safetensors"]},
    install_requires=[
        "charset-normalizer>=3.4",
        "cloudpickle>=3",
        "filelock>=3.13",
        "flax>=0.11.2",
        "jax>=0.7.2",
        "jaxtyping>=0.3",
        "matplotlib>=3.10",
        "numba>=0.61",
        "numpy>=2.1",
        "openpyxl>=3.1",
        "pandas>=2.2.3",
        "pint>=0.24.4",
        "platformdirs>=4",
        "pyarrow>=18",
        "rich>=13.9",
        "safetensors>=0.5",
        "scikit-learn>=1.6",
        "scipy>=1.15",
        "sympy>=1.13",
        "typer>=0.19",
    ],
    extras_require={
        # tensorflow-datasets imports importlib-resources without declaring it.
        "train": [
            *TRAINING,
            "tensorflow>=2.20",
            "tensorflow-datasets>=4.9.9",
            "importlib-resources",
            # For experiments/: SRBench's tables, the rival optimisers, and runs on a cluster.
            "nevergrad>=1.0.8",
            "pmlb>=1.0.1",
            "pyyaml>=6",
            "submitit>=1.5",
        ],
        # Colab's TPU runtime has no TensorFlow, and training there needs none.
        "colab": TRAINING,
        "dev": ["hypothesis", "mypy", "pytest", "pytest-xdist", "ruff"],
    },
    entry_points={"console_scripts": ["snip = snip_jax.cli:main"]},
    classifiers=[
        "Intended Audience :: Science/Research",
        "Programming Language :: Python :: 3.13",
        "Programming Language :: Python :: 3.14",
        "Programming Language :: Python :: 3.15",
        "Topic :: Scientific/Engineering :: Artificial Intelligence",
    ],
)
