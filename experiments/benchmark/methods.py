"""Each method as a function from a table to a formula in x0, x1, ..., and the loop that serves it.

A peer's own interpreter runs this file, so it keeps to Python 3.11 and imports what it needs late.
"""

import json
import os
import sys
import tempfile
import time
from functools import partial
from unittest import mock

import numpy as np

OUT_OF_REACH = 2_000_000_000


def snip(X, y, seconds, seed, blackbox, model, units=None, **settings):
    """snip-jax, with the weights given as --model unless `settings` say otherwise."""
    from snip_jax import SNIPRegressor

    options = {"max_time": seconds, "random_state": seed, "model": model, "n_jobs": 1}
    known = {"X_units": units[:-1], "y_units": units[-1]} if units else {}
    estimator = SNIPRegressor(**options | settings).fit(X, y, **known)
    return {"formula": estimator.law_.text(), "evaluations": estimator.evaluations_}


def snip_no_model(X, y, seconds, seed, blackbox, model, units=None):
    """snip-jax's search without a network."""
    return snip(X, y, seconds, seed, blackbox, None, units)


def snip_sampling(*problem, **named):
    """snip-jax with all of the network's samples drawn from the table's own latent."""
    from snip_jax.search import proposals

    with mock.patch.object(proposals, "SWARM", proposals.PLAIN_SAMPLING):
        return snip(*problem, **named)


def snip_other_latent(*problem, **named):
    """snip-jax with each table that the network reads swapped for one as wide from the prior."""
    from snip_jax.data.generator import DataConfig, draw_pair
    from snip_jax.model.pretrained import Model

    rng, encode, decoys = np.random.default_rng(named["seed"]), Model.encode_tables, {}

    def decoy(columns):
        while columns not in decoys:
            _, _, X, y = draw_pair(DataConfig(), rng)
            decoys.setdefault(X.shape[1], (X, y))
        return decoys[columns]

    def encode_decoys(model, tables):
        return encode(model, [decoy(X.shape[1]) for X, _ in tables])

    with mock.patch.object(Model, "encode_tables", encode_decoys):
        return snip(*problem, **named)


def operon(X, y, seconds, seed, blackbox, model):
    """pyoperon 0.6.2, choosing from its front by BIC."""
    from pyoperon.sklearn import SymbolicRegressor

    estimator = SymbolicRegressor(
        allowed_symbols="add,sub,mul,div,sin,cos,exp,log,sqrt,square,tanh,constant,variable",
        objectives=["r2", "length"],
        optimizer_iterations=1,
        max_length=50 if blackbox else 40,
        generations=OUT_OF_REACH,
        max_evaluations=OUT_OF_REACH,
        model_selection_criterion="bayesian_information_criterion",
        max_time=max(1, round(seconds)),
        random_state=seed,
    ).fit(X, y)
    names = [f"x{i}" for i in range(X.shape[1])]
    # Its precision counts decimal places, so small constants need many.
    return {"formula": estimator.get_model_string(estimator.model_, 40, names)}


def rils_rols(X, y, seconds, seed, blackbox, model):
    """RILS-ROLS 1.6.7, without the closing SymPy pass, which would run on past the limit."""
    from rils_rols.rils_rols import RILSROLSRegressor

    estimator = RILSROLSRegressor(OUT_OF_REACH, max(1, round(seconds)), random_state=seed)
    estimator.call_model_symplify = lambda: None
    estimator.fit(X, y)
    return {"formula": estimator.model}


def pysr(X, y, seconds, seed, blackbox, model):
    """PySR 0.16.8, with the same operators as Operon."""
    if "pysr" not in sys.modules:
        # What activating its conda environment would set.
        os.environ["PATH"] = f"{sys.prefix}/bin:{os.environ['PATH']}"
        os.environ["JULIA_DEPOT_PATH"] = f"{sys.prefix}/share/julia:{sys.prefix}/share/pysr/depot:"
        os.environ["JULIA_PKG_OFFLINE"] = "true"
    from pysr import PySRRegressor

    with tempfile.TemporaryDirectory() as folder:
        estimator = PySRRegressor(
            binary_operators=["+", "-", "*", "/"],
            unary_operators=["sin", "cos", "exp", "log", "sqrt", "square", "tanh"],
            maxsize=30,
            precision=64,
            niterations=1_000_000,
            timeout_in_seconds=seconds,
            procs=0,
            multithreading=False,
            deterministic=True,
            random_state=seed,
            update=False,
            progress=False,
            verbosity=0,
            equation_file=os.path.join(folder, "front.csv"),
        ).fit(X, y)
        return {"formula": str(estimator.sympy())}


METHODS = {
    "snip": snip,
    "snip-sampling": snip_sampling,
    "snip-other-latent": snip_other_latent,
    "snip-no-model": snip_no_model,
    "snip-paper": partial(snip, method="paper"),
    "operon": operon,
    "rils-rols": rils_rols,
    "pysr": pysr,
}


def serve(method):
    """Answer each line of standard input, a table in JSON, with a line that holds the formula."""
    # The peers print from C++, and Julia also takes over standard input, so move both aside.
    requests, replies = os.fdopen(os.dup(0)), os.fdopen(os.dup(1), "w")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    for line in requests:
        request = json.loads(line)
        X, y = np.array(request.pop("X")), np.array(request.pop("y"))
        start = time.perf_counter()
        reply = METHODS[method](X, y, **request)
        print(
            json.dumps(reply | {"seconds": time.perf_counter() - start}), file=replies, flush=True
        )


if __name__ == "__main__":
    serve(sys.argv[1])
