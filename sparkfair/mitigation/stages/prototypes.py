"""The objective of learned fair representations, with its gradient, on a sample in memory."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

_SMOOTHING = 1e-3  # rounds the corner of |x|, which L-BFGS cannot follow


@dataclass(frozen=True)
class Objective:
    """fairness × L_z + reconstruction × L_x + L_y, each a weighted mean over the sample."""

    x: np.ndarray
    """Standardized features, one row for each person."""
    y: np.ndarray
    share: np.ndarray
    """Each row's weight. They add up to 1."""
    means: np.ndarray
    """One row for each group, which averages over its members."""
    fairness: float
    reconstruction: float

    def unpack(self, flat: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The prototypes, their chances of a favorable outcome, and each feature's weight in distances."""
        features = self.x.shape[1]
        table = flat[features:].reshape(-1, features + 1)
        return table[:, :-1], 1 / (1 + np.exp(-table[:, -1])), np.exp(flat[:features])

    def logits(self, flat: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Slopes and intercepts. Up to a term that the softmax ignores, minus a squared distance is linear in x."""
        prototypes, _, scales = self.unpack(flat)
        return 2 * prototypes * scales, -(prototypes**2) @ scales

    def __call__(self, flat: np.ndarray) -> tuple[float, np.ndarray]:
        x, y, share = self.x, self.y, self.share
        prototypes, chances, scales = self.unpack(flat)
        slopes, intercepts = self.logits(flat)
        logits = x @ slopes.T + intercepts
        member = np.exp(logits - logits.max(axis=1, keepdims=True))
        member /= member.sum(axis=1, keepdims=True)

        contrasts = 2 * (self.means - self.means.mean(axis=0))  # with two groups, one less the other
        gaps = contrasts @ member
        sizes = np.hypot(gaps, _SMOOTHING)
        errors = member @ prototypes - x
        predicted = member @ chances
        loss = (
            self.fairness * sizes.sum() / len(gaps)
            + self.reconstruction * share @ (errors**2).mean(axis=1)
            - share @ np.where(y, np.log(predicted), np.log1p(-predicted))
        )

        by_error = errors * (2 * self.reconstruction / x.shape[1] * share)[:, None]
        by_prediction = share * (predicted - y) / (predicted * (1 - predicted))
        by_member = contrasts.T @ (gaps / sizes) * (self.fairness / len(gaps))
        by_member += by_error @ prototypes.T + np.outer(by_prediction, chances)
        by_logit = member * (by_member - (member * by_member).sum(axis=1, keepdims=True))
        by_slope, by_intercept = by_logit.T @ x, by_logit.sum(axis=0)[:, None]
        by_prototype = 2 * scales * (by_slope - by_intercept * prototypes) + member.T @ by_error
        by_scale = (2 * by_slope * prototypes - by_intercept * prototypes**2).sum(axis=0) * scales
        by_chance = by_prediction @ member * chances * (1 - chances)
        return float(loss), np.concatenate([by_scale, np.column_stack([by_prototype, by_chance]).ravel()])

    def minimised(self, prototypes: int, iterations: int, seed: int) -> np.ndarray:
        from scipy.optimize import minimize

        random, features = np.random.default_rng(seed), self.x.shape[1]
        table = np.column_stack([random.normal(0, 0.5, (prototypes, features)), np.linspace(-2, 2, prototypes)])
        start = np.concatenate([np.full(features, -np.log(features)), table.ravel()])
        bounds = [(-12, 12)] * len(start)  # keeps every chance off 0 and 1
        return minimize(self, start, jac=True, method="L-BFGS-B", bounds=bounds, options={"maxiter": iterations}).x
