import pickle

import jax
import numpy as np
import pandas as pd
import pytest

from snip_jax.law.functions import jax_function, numpy_function


@pytest.mark.parametrize("export", [numpy_function, jax_function])
@pytest.mark.parametrize("text", ["2.5*x0*exp(-0.3*x1) + pi", "1.5", "10000000000*atan(x2)/x0"])
def test_functions_give_what_predict_does(law_of, rows, export, text):
    law = law_of(text, ["lambda", "E", "exp", "d", "e", "f"])
    reordered = pd.DataFrame(rows, columns=law.columns).iloc[:, ::-1]
    for X in (rows, reordered):
        np.testing.assert_allclose(export(law)(X), law.predict(rows), rtol=1e-5)
    with pytest.raises(ValueError, match=r"shape \(rows, 6\)"):
        export(law)(rows[:, :2])


def test_free_constants(law_of, rows):
    law, (a, b) = law_of("2.5*x0*exp(-0.3*x1)"), rows.T[:2]
    assert law.rounded(free=True) == "c0*a*exp(c1*b)"
    function = pickle.loads(pickle.dumps(numpy_function(law)))
    np.testing.assert_allclose(function(rows, [2, 1]), 2 * a * np.exp(b))
    jacobian = jax.jit(jax.jacobian(jax_function(law), 1))(rows, np.array([2.0, 1.0]))
    np.testing.assert_allclose(jacobian.T, [a * np.exp(b), 2 * a * b * np.exp(b)], rtol=1e-5)


def test_single_precision_that_would_overflow_is_warned_of(appraised, rows):
    X = 1e24 * rows[:, :2]
    law = appraised(["6.674e-11*x0*x1**2"], X, 6.674e-11 * X[:, 0] * X[:, 1] ** 2)
    with pytest.warns(RuntimeWarning, match="jax_enable_x64"):
        jax_function(law)
