"""Whether beta moves, and the least-squares betas that it is compared with."""

import numpy as np

ROLLING_WINDOW = 60


def least_squares(x: np.ndarray, y: np.ndarray, first: np.ndarray, end: np.ndarray) -> np.ndarray:
    """Beta (windows, A or 1, D) over each window's observed dates, with an intercept per asset."""
    seen = ~np.isnan(y)[..., None]

    def total(values: np.ndarray) -> np.ndarray:
        running = np.concatenate([np.zeros_like(values[:1]), values.cumsum(axis=0)])
        return running[end] - running[first]

    def products(a: np.ndarray, b: np.ndarray) -> np.ndarray:
        a, b = (np.where(seen, v - np.nanmean(v, axis=(0, 1)), 0.0) for v in (a, b))
        a, b = a[..., None], b[..., None, :]
        centred = total(a * b) - total(a) * total(b) / total(1.0 * seen[..., None]).clip(1)
        return centred.sum(axis=1, keepdims=True) if x.shape[1] > 1 else centred

    return (np.linalg.pinv(products(x, x), hermitian=True) @ products(x, y[..., None]))[..., 0]


def movement(subject: str, amplitude: np.ndarray, gain: np.ndarray) -> str:
    """Say whether beta moves, from each draw's gain in log likelihood over a constant beta."""
    if not amplitude.any():
        return f"{subject} is held constant."
    # The posterior mean of the likelihood ratio exp(-gain) is the Bayes factor for constancy.
    factor = np.exp(min(np.log(len(gain)) - np.logaddexp.reduce(-gain), 20.0))
    odds = f"about {factor:.2g}" if factor < 99 else "above 100"
    verdict = "moves" if factor > 10 else "may move" if factor > 3 else "shows no sign of moving"
    low, high = np.quantile(amplitude, [0.05, 0.95])
    return (
        f"{subject} {verdict}: the Bayes factor against a constant beta is {odds}, and the "
        f"amplitude is {low:.2g} to {high:.2g} (90%)."
    )
