"""The book's figures. Each draws on one pair of axes, so that a narrow page can stack them."""

from base64 import b64encode
from collections.abc import Callable
from functools import wraps
from io import BytesIO
from typing import Any

import matplotlib.style
import numpy as np
from matplotlib.figure import Figure

from parity_tests.book import experiments
from parity_tests.core.model import Array
from parity_tests.reports.entries import get_evaluations, get_fit
from reference_impl import estimation
from reference_impl.mixed import dense, symmetry

BLUE, RUST, GREY = "#1d5c96", "#b5451b", "#6b7280"
STYLE = {
    "svg.hashsalt": "lmparity",  # makes the SVG ids deterministic
    "font.size": 10,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "legend.frameon": False,
    "legend.fontsize": 9,
}


def as_data_url(draw: Callable[..., None]) -> Callable[..., str]:
    """Make `draw(ax, ...)` return a data URL that holds the whole SVG."""

    @wraps(draw)
    def render(*args: Any) -> str:
        with matplotlib.style.context(["default", STYLE]):
            figure, svg = Figure((4.8, 3.7), layout="constrained"), BytesIO()
            draw(ax := figure.add_subplot(), *args)
            if not (ax.get_xlabel() and ax.get_ylabel()):
                raise ValueError(f"{draw.__name__} leaves an axis unlabelled")
            if ax.get_legend_handles_labels()[0]:
                figure.legend(loc="outside upper center", ncols=2)
            figure.savefig(svg, format="svg", metadata=dict.fromkeys(["Date", "Creator", "Format", "Type"]))
        return "data:image/svg+xml;base64," + b64encode(svg.getvalue()).decode()

    return render


@as_data_url
def plot_loss_surface(ax: Any) -> None:
    f = get_fit("worked-line")
    path = np.array(estimation.minimise_loss(f.X, f.y))
    b0, b1 = np.linspace(-1.6, 1.6, 60), np.linspace(-0.3, 1.8, 60)
    loss = [[estimation.loss(f.X, f.y, np.array([a, b])) for a in b0] for b in b1]
    ax.clabel(ax.contour(b0, b1, loss, [2.2, 3, 5, 10, 20], colors=GREY, linewidths=0.7), fmt="%g")
    ax.plot(*path.T, "o-", color=BLUE, ms=4, label="search, from (0, 0)")
    ax.plot(*f.coef, "*", color=RUST, ms=14, label="normal equations")
    ax.set(xlabel="intercept b₀", ylabel="slope b₁")


@as_data_url
def plot_fitted_line(ax: Any) -> None:
    f = get_fit("worked-line")
    x = f.X[:, 1]
    ax.vlines(x, f.fitted, f.y, RUST, "dashed", label="residuals")
    ax.plot(x, f.fitted, color=BLUE, label="least-squares line")
    ax.plot(x, f.y, "o", color="black")
    ax.set(xlabel="x", ylabel="y", xticks=x)


@as_data_url
def plot_bands(ax: Any) -> None:
    f = experiments.fit_one_predictor()
    x = np.asarray(f.X_new)[:, 1]
    ax.plot(f.X[:, 1], f.y, "o", color="black", ms=3.5, label="data")
    ax.plot(x, f.new_mean, color=BLUE, label="fitted mean")
    ax.fill_between(x, *f.new_mean_ci.T, color=BLUE, alpha=0.2, lw=0, label="confidence band")
    ax.plot(x, f.new_obs_ci, "--", color=RUST, label=["prediction band", "_"])
    ax.set(xlabel="x1", ylabel="y")


@as_data_url
def plot_intervals(ax: Any, kind: str, count: int) -> None:
    true_slope, intervals_by_kind = (
        get_fit(experiments.EXAMPLE_NAME).trial_coef[1],
        experiments.simulate_slope_intervals(),
    )
    limits, samples = intervals_by_kind[kind][:count], np.arange(1, count + 1)
    is_covered = experiments.contains_value(limits, true_slope)
    for rows, colour, marker, label in (
        (is_covered, BLUE, ".", "covers"),
        (~is_covered, RUST, "x", "misses"),
    ):
        ax.vlines(samples[rows], *limits[rows].T, colour, lw=1)
        ax.plot(samples[rows], limits[rows].mean(1), marker, color=colour, label=f"{label} ({rows.sum()})")
    ax.axhline(true_slope, color="black", lw=0.8)
    axis_limit = 1.05 * np.abs(intervals_by_kind["HC3"][:count] - true_slope).max()
    ax.set(
        xlabel="sample",
        ylabel=f"{kind} interval for the slope",
        ylim=(true_slope - axis_limit, true_slope + axis_limit),
    )


@as_data_url
def plot_heatmap(ax: Any, matrix: Array, rows: str, columns: str) -> None:
    max_magnitude, (n, m) = np.abs(matrix).max(), matrix.shape
    colours = {"cmap": "RdBu", "vmin": -max_magnitude} if matrix.min() < 0 else {"cmap": "Blues", "vmin": 0}
    extent = (0.5, m + 0.5, n + 0.5, 0.5)
    image = ax.imshow(
        matrix, vmax=max_magnitude, extent=extent, interpolation="none", aspect="auto", **colours
    )
    ax.figure.colorbar(image, label="entry")
    ax.locator_params(integer=True)
    ax.spines[:].set_visible(True)
    ax.set(xlabel=columns, ylabel=rows)


def _draw_profile(ax: Any, name: str, ratios: Array, style: str = "-", label: str = "") -> None:
    f = get_fit(name)
    logliks = [dense.Evaluation(f.X, f.y, f.terms, [np.array([[r]])], True).loglik for r in ratios]
    ax.plot(ratios, logliks, style, color=BLUE, label=label)
    ax.locator_params(nbins=6)
    ax.set(xlabel="variance ratio σ₁² / σ²", ylabel="restricted log-likelihood")


@as_data_url
def plot_profile(ax: Any, name: str, axis_limit: float) -> None:
    f, statsmodels_fit = get_fit(name), get_evaluations(name)[0].fit
    _draw_profile(ax, name, np.linspace(0, axis_limit, 60))
    ax.plot(f.ratios[0].item(), f.loglik, "*", color=BLUE, ms=15, label="maximum", clip_on=False)
    ax.plot(
        statsmodels_fit.ratios[0].item(),
        statsmodels_fit.loglik,
        "o",
        color=RUST,
        mfc="none",
        ms=13,
        label="MixedLM stops",
    )
    ax.set_xlim(left=0)


@as_data_url
def plot_negative_profile(ax: Any, name: str) -> None:
    f = get_fit(name)
    unconstrained_fit = symmetry.fit(f.X, f.y, f.terms[0].groups)
    ratio, min_ratio = (
        unconstrained_fit.covariance / unconstrained_fit.sigma2,
        -1 / np.bincount(f.terms[0].groups).max(),
    )
    _draw_profile(ax, name, np.linspace(0, -min_ratio, 20), "-", "all three codings")
    _draw_profile(ax, name, min_ratio * (1 - np.linspace(0.04, 1, 60) ** 2), "--", "residual coding only")
    ax.plot(0, f.loglik, "o", color=BLUE, label="random intercept's best")
    ax.plot(ratio, unconstrained_fit.loglik, "*", color=RUST, ms=14, label="residual coding's best")


@as_data_url
def plot_shrinkage(ax: Any, name: str) -> None:
    f = get_fit(name)
    sizes = np.bincount(groups := f.terms[0].groups)
    raw, order = np.bincount(groups, f.resid_marginal) / sizes, np.argsort(sizes, kind="stable")
    positions = np.arange(len(sizes))
    ax.axhline(0, color=GREY, lw=0.8)
    ax.vlines(positions, raw[order], f.blups[order], GREY)
    ax.plot(positions, raw[order], "o", color=RUST, mfc="white", label="group's mean residual")
    ax.plot(positions, f.blups[order], "D", color=BLUE, ms=5, label="its BLUP")
    ax.set(xlabel="rows in the group", ylabel="group effect", xticks=positions, xticklabels=sizes[order])


@as_data_url
def plot_correct_digits(ax: Any) -> None:
    conditions, results = zip(
        *map(experiments.fit_shifted_predictor, 10 ** np.arange(0, 10.5, 0.5)), strict=True
    )
    for method, style, colour in zip(results[0], ("o-", "s--", "^:"), (BLUE, GREY, RUST), strict=True):
        ax.semilogx(conditions, [row[method][1] for row in results], style, color=colour, ms=4, label=method)
    ax.set(
        xlabel="condition number of X, with its columns scaled",
        ylabel="correct digits of the slope",
        yticks=range(0, 17, 4),
    )
