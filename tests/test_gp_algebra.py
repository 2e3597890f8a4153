"""The structured algebra against dense algebra that shares no code with it."""

from dataclasses import replace
from functools import partial

import numpy as np
import pytensor
import pytensor.tensor as pt
import pytest
from scipy import integrate, linalg, stats

from pymc_afts.components.errors import StudentT
from pymc_afts.gp import conditional
from pymc_afts.gp.errors import Gaps, Joint
from pymc_afts.gp.kernels import KERNELS
from pymc_afts.gp.regression import Paths, Regression
from pymc_afts.numerics.fusion import compile_fused

DATES = 40
DEGREES = {"matern12": 0, "matern32": 1, "matern52": 2}
TEXTBOOK = {
    "matern12": lambda u: np.exp(-u),
    "matern32": lambda u: (1 + 3**0.5 * u) * np.exp(-(3**0.5) * u),
    "matern52": lambda u: (1 + 5**0.5 * u + 5 * u**2 / 3) * np.exp(-(5**0.5) * u),
    "expquad": lambda u: np.exp(-(u**2) / 2),
}
# Kernel, assets, factors, shared betas, the errors' covariance, white noise on beta.
CASES = [
    ("matern12", 1, 1, False, "diagonal", False),
    ("matern32", 3, 2, False, "full", True),
    ("matern32", 4, 3, True, "full", False),
    ("matern52", 3, 2, True, "diagonal", False),
    ("matern12", 3, 2, False, "dated", False),
    ("matern32", 3, 2, True, "dated", True),
    ("expquad", 2, 1, False, "full", False),
    ("expquad", 3, 2, True, "full", False),
]
every_case = pytest.mark.parametrize("case", CASES, ids=lambda case: "-".join(map(str, case)))


def cross_correlation(kernel, lag, first, second):
    """Corr(f(t + lag), g(t)); the Matern integral is done by Gauss-Laguerre, which is exact."""
    if kernel == "expquad":
        both = first**2 + second**2
        return np.sqrt(2 * first * second / both) * np.exp(-(lag**2) / both)
    p, (nodes, weights) = DEGREES[kernel], np.polynomial.laguerre.laggauss(4)
    a, b = np.sqrt(2 * p + 1) / first, np.sqrt(2 * p + 1) / second

    def overlap(rate, gap):
        return ((nodes / rate + gap[..., None]) * nodes / rate) ** p @ weights / rate

    decay, zero = np.exp(-np.where(lag > 0, a, b) * abs(lag)), np.zeros(())
    return decay * overlap(a + b, abs(lag)) / np.sqrt(overlap(2 * a, zero) * overlap(2 * b, zero))


def path_covariance(kernel, values, dates, rows):
    """Of f, flattened by date, then row, then factor."""
    amplitude, scale = values["amplitude"], values["length_scale"]
    factors, lag = len(scale), np.subtract.outer(np.arange(dates), np.arange(dates))
    result = np.zeros((dates, factors, dates, factors), dtype=complex)
    for d, e in np.ndindex(factors, factors):
        size = amplitude[d] * amplitude[e] * (values["path_root"] @ values["path_root"].T)[d, e]
        result[:, d, :, e] = size * cross_correlation(kernel, lag, scale[d], scale[e])
        if d == e and "white_noise" in values:
            result[:, d, :, d] += values["white_noise"][d] ** 2 * np.eye(dates)
    result = np.einsum("tdse,ab->tadsbe", result, np.eye(rows))
    return np.real_if_close(result.reshape(2 * [dates * rows * factors]), tol=1e-300)


def dense(case, values, x, extra=0):
    """The mean and covariance of y, the paths' covariance, and the map from paths to y."""
    kernel, assets, _, shared, *_ = case
    blocks = x if shared else [np.kron(np.eye(assets), row) for row in x]
    design = linalg.block_diag(*blocks)
    paths = path_covariance(kernel, values, len(x) + extra, 1 if shared else assets)
    design = np.pad(design, [(0, 0), (0, len(paths) - design.shape[1])])
    roots = np.broadcast_to(values["root"], (len(x), assets, assets))
    errors = linalg.block_diag(*(values["inflation"][:, None, None] * (roots @ roots.mT)))
    level = np.tile(values["level"].ravel(), len(x) + extra)
    mean = np.tile(values["intercept"], len(x)) + design @ level
    return mean, design @ paths @ design.T + errors, paths, design


def dense_log_density(case, values, x, y):
    """Analytic in the parameters, so that a complex step gives exact derivatives."""
    mean, covariance, *_ = dense(case, values, x)
    seen = ~np.isnan(y.ravel())
    error, covariance = (y.ravel() - mean)[seen], covariance[np.ix_(seen, seen)]
    sign, log_det = np.linalg.slogdet(covariance)
    distance = error @ np.linalg.solve(covariance, error)
    return -0.5 * (error.size * np.log(2 * np.pi) + log_det + np.log(sign) + distance)


def example(case, length_scale=(6.0, 2.0, 15.0), dates=DATES):
    _, assets, factors, shared, errors, white = case
    rng = np.random.default_rng(0)
    shape = (dates, assets, assets) if errors == "dated" else (assets, assets)
    below = np.tril(rng.normal(0, 0.2, shape), -1) * (errors != "diagonal")
    path_root = np.tril(rng.uniform(0.3, 1, (factors, factors)))
    values = {
        "amplitude": rng.uniform(0.2, 1, factors),
        "length_scale": np.resize(length_scale, factors),
        "path_root": path_root / np.linalg.norm(path_root, axis=1, keepdims=True),
        "intercept": rng.normal(size=assets),
        "level": rng.normal(size=(1 if shared else assets, factors)),
        "root": below + np.eye(assets) * rng.uniform(0.3, 0.6, shape),
        "inflation": rng.uniform(0.5, 2, dates),
    } | ({"white_noise": rng.uniform(0.1, 0.3, factors)} if white else {})
    x = rng.normal(size=(dates, assets if shared else 1, factors))
    x[::7] = 0
    mean, covariance, *_ = dense(case, values, x)
    y = mean + np.linalg.cholesky(covariance) @ rng.normal(size=len(mean))
    return values, x, y.reshape(dates, assets)


def regression(case, values):
    kernel, assets, factors, shared, errors, _ = case
    correlation = values["path_root"] @ values["path_root"].T
    scales = values["amplitude"], values["length_scale"]
    paths = Paths(KERNELS[kernel], factors, *scales, correlation, values.get("white_noise"))
    parts = values["intercept"], values["level"], values["root"]
    return Regression(paths, assets, shared, *parts, errors == "diagonal", values["inflation"])


def log_densities(model, x, y, nu=None):
    if nu is None:
        return model.log_density(x, y)
    law, row = Joint(StudentT(), model.assets), conditional.surprises_before_weighting(model, x, y)
    terms = law.log_density({k: pt.constant(v) for k, v in row.items()}, {"nu": np.float64(nu)})
    return terms.eval(mode="FAST_COMPILE")


def compiled(case, values, x, y, compiler):
    symbols = {name: pt.tensor(name, shape=value.shape) for name, value in values.items()}
    model = replace(regression(case, symbols), gaps=Gaps.of(y))
    total = model.log_density(pt.as_tensor(x), pt.as_tensor(y)).sum()
    outputs = [total, *pytensor.grad(total, list(symbols.values()))]
    return compiler(list(symbols.values()), outputs)


def assert_equals_dense(function, case, values, x, y):
    total, *gradients = function(*values.values())
    assert total == pytest.approx(dense_log_density(case, values, x, y), abs=1e-6)
    rng = np.random.default_rng(1)
    for (name, value), gradient in zip(values.items(), gradients, strict=True):
        direction = rng.normal(size=value.shape) * value
        if name == "root" and case[4] == "full":
            direction += np.tril(rng.normal(size=value.shape), -1)
        moved = values | {name: value + 1e-20j * direction}
        slope = dense_log_density(case, moved, x, y).imag / 1e-20
        assert (gradient * direction).sum() == pytest.approx(slope, abs=1e-6), name


@pytest.mark.parametrize("kernel", KERNELS)
def test_each_path_has_the_textbook_kernel(kernel):
    lag = np.linspace(-60, 60, 2001)
    expected = TEXTBOOK[kernel](abs(lag) / 7)
    np.testing.assert_allclose(KERNELS[kernel].correlation(lag, 7.0, 7.0), expected, atol=1e-14)


def test_matern_paths_are_one_noise_through_two_filters():
    def response(u, scale):
        rate = 3**0.5 / scale
        return 2 * rate**1.5 * u * np.exp(-rate * u)

    expected, _ = integrate.quad(lambda u: response(u + 3, 2) * response(u, 9), 0, np.inf)
    assert KERNELS["matern32"].correlation(np.array(3.0), 2.0, 9.0) == pytest.approx(expected)


def test_the_waves_match_the_gaussian():
    system = Paths(KERNELS["expquad"], 1, np.ones(1), np.array([100.0])).system
    below, on, above = system.transition
    step = np.diag(below[1:], -1) + np.diag(on) + np.diag(above[:-1], 1)
    powers = [np.linalg.matrix_power(step, lag) for lag in range(1500)]
    expected = TEXTBOOK["expquad"](np.arange(1500) / 100)
    assert abs((system.readout @ powers @ system.cross.T).ravel() - expected).max() < 3e-12


@every_case
def test_log_density_and_gradient_equal_dense(case):
    values, x, y = example(case)
    function = compiled(case, values, x, y, partial(pytensor.function, mode="FAST_COMPILE"))
    for scales in [(0.3,), (1.0, 0.3, 3.0), (0.3, DATES, 5.0), (DATES, 0.3), (DATES, 30.0)]:
        values["length_scale"] = np.resize(scales, case[2]).astype(float)
        assert_equals_dense(function, case, values, x, y)


@every_case
@pytest.mark.parametrize("uneven", [False, True], ids=["whole dates", "some assets"])
def test_with_gaps_all_equals_dense_on_the_observed_entries(case, uneven):
    values, x, y = example(case)
    holes = np.random.default_rng(3).random(y.shape if uneven else (DATES, 1)) < 0.3
    holes[4] = True
    y = np.where(holes, np.nan, y)
    function = compiled(case, values, x, y, partial(pytensor.function, mode="FAST_COMPILE"))
    assert_equals_dense(function, case, values, x, y)

    model = replace(regression(case, values), gaps=Gaps.of(y))
    terms = log_densities(model, x, y)
    assert terms.sum() == pytest.approx(dense_log_density(case, values, x, y), abs=1e-6)
    assert terms[4] == 0
    mean, covariance, paths, design = dense(case, values, x)
    seen = ~np.isnan(y.ravel())
    pull = np.linalg.solve(covariance[np.ix_(seen, seen)], (y.ravel() - mean)[seen])
    expected = (paths @ design[seen].T @ pull).reshape(DATES, -1, case[2]) + values["level"]
    smoothed, drawn = conditional.smoothed(model, x, y, np.random.default_rng(0))
    np.testing.assert_allclose(smoothed, expected, atol=1e-8)
    assert np.isfinite(drawn).all()


def test_the_gradient_equals_dense_where_eigenvalues_coincide():
    values, x, y = example(CASES[1])
    function = compiled(CASES[1], values, x, y, partial(pytensor.function, mode="FAST_COMPILE"))
    assert_equals_dense(function, CASES[1], values | {"root": 0.5 * np.eye(3)}, x, y)


def test_the_numba_backend_equals_dense():
    values, x, y = example(CASES[0])
    assert_equals_dense(compiled(CASES[0], values, x, y, compile_fused), CASES[0], values, x, y)


@pytest.mark.parametrize("kernel", KERNELS)
@pytest.mark.parametrize("length_scale", [0.3, 25.0, 1000.0])
def test_long_series_equal_dense(kernel, length_scale):
    case = (kernel, 1, 1, False, "diagonal", False)
    values, x, y = example(case, [length_scale], dates=1000)
    terms = log_densities(regression(case, values), x, y)
    assert terms.sum() == pytest.approx(dense_log_density(case, values, x, y), abs=1e-6)


@every_case
@pytest.mark.parametrize("amplitude", [1e-3, 1e3])
def test_extreme_amplitudes_and_zero_factors_stay_finite(case, amplitude):
    values, x, y = example(case)
    repeats, rng = 25, np.random.default_rng(0)
    x, y = np.tile(x, (repeats, 1, 1)), np.tile(y, (repeats, 1))
    x[:100, :, 0] = 0
    root = np.tile(values["root"], (repeats, 1, 1)) if case[4] == "dated" else values["root"]
    values |= {"amplitude": np.full(case[2], amplitude), "root": root / 10, "inflation": None}
    for scales in [(0.3,), (30.0, 1000.0), (1000.0,)]:
        model = regression(case, values | {"length_scale": np.resize(scales, case[2])})
        assert np.isfinite(log_densities(model, x, y)).all()
        assert np.isfinite(conditional.smoothed(model, x, y, rng)).all()


@every_case
def test_one_step_results_equal_dense_conditioning(case):
    values, x, y = example(case)
    t, assets, model = 25, case[1], regression(case, values)
    values["inflation"][t] = 1
    mean, covariance, paths, design = dense(case, values, x)
    past, now = slice(t * assets), slice(t * assets, (t + 1) * assets)
    inverse, residual = np.linalg.inv(covariance[past, past]), (y.ravel() - mean)[past]
    gain = covariance[now, past] @ inverse
    centre = mean[now] + gain @ residual
    spread = covariance[now, now] - gain @ covariance[past, now]
    linked = paths @ design[past].T
    beta = (linked @ inverse @ residual).reshape(DATES, -1, case[2]) + values["level"]
    variance = np.diag(paths - linked @ inverse @ linked.T).reshape(beta.shape)

    law = conditional.predicted(model, x, y)
    for ours, theirs in zip(
        law, [beta[t], variance[t], centre, np.diag(spread) ** 0.5], strict=True
    ):
        np.testing.assert_allclose(ours[t], theirs, atol=1e-8)
    expected = stats.multivariate_normal(centre, spread).logpdf(y[t])
    assert log_densities(model, x, y)[t] == pytest.approx(expected, abs=1e-8)


def assert_draws_follow(draws, mean, covariance):
    """Whitened, the draws must look standard normal: each bound is five standard errors."""
    sizes, axes = np.linalg.eigh(covariance)
    kept = sizes > 1e-3 * sizes.max()
    z = (draws.reshape(len(draws), -1) - mean) @ axes[:, kept] / np.sqrt(sizes[kept])
    assert abs(z.mean(axis=0)).max() < 5 / np.sqrt(len(z))
    assert abs(z.T @ z / len(z) - np.eye(kept.sum())).max() < 5 * np.sqrt(2 / len(z))
    assert abs(z.var() - 1) < 5 * np.sqrt(2 / z.size)


@every_case
def test_smoothed_and_future_betas_follow_the_dense_posterior(case):
    dates, ahead, count, rng = 12, 3, 600, np.random.default_rng(2)
    values, x, y = example(case, dates=dates)
    mean, covariance, paths, design = dense(case, values, x, extra=ahead)
    gain = paths @ design.T @ np.linalg.inv(covariance)
    centre = gain @ (y.ravel() - mean) + np.tile(values["level"].ravel(), dates + ahead)
    spread, cut = paths - gain @ design @ paths, dates * values["level"].size

    model = regression(case, values)
    means, draws = np.stack([conditional.smoothed(model, x, y, rng) for _ in range(count)], 1)
    np.testing.assert_allclose(means[0].ravel(), centre[:cut], atol=1e-8)
    assert_draws_follow(draws, centre[:cut], spread[:cut, :cut])
    future = conditional.future_betas(model, x, y, (count, ahead), rng)
    assert_draws_follow(future, centre[cut:], spread[cut:, cut:])


def test_t_terms_are_exact_for_a_constant_beta_and_for_normal_errors():
    values, x, y = example(CASES[1])
    model = replace(regression(CASES[1], values), inflation=None)
    normal = log_densities(model, x, y)
    reweighted = conditional.reweighted(model, x, y, 1e7)
    np.testing.assert_allclose(log_densities(reweighted, x, y, 1e7), normal, atol=1e-4)
    still = replace(model, paths=replace(model.paths, amplitude=np.zeros(2), white_noise=None))
    law = stats.multivariate_t(shape=values["root"] @ values["root"].T * 3 / 5, df=5)
    expected = law.logpdf(y - values["intercept"] - x[:, 0] @ values["level"].T)
    np.testing.assert_allclose(log_densities(still, x, y, 5.0), expected)
