"""Navigation: an anchor and a permalink for each heading, and the index."""

import html
import re
from collections.abc import Iterable
from itertools import groupby

from parity_tests.reports.calls import get_title

# Index entries that are not quantities, each with the anchor of its explanation.
TOPIC_ANCHORS = {
    "Bayesian estimate": "route-3-update-a-prior",
    "Boundary, or singular fit": "when-the-peak-is-at-zero",
    "Cluster-robust standard errors": "clusters",
    "Compound symmetry": "symmetry",
    "CR2": "def-clusters.cr2",
    "CR3": "def-clusters.cr3",
    "Driscoll-Kraay standard errors": "def-series.driscoll_kraay",
    "Estimable combinations": "def-design.estimable",
    "Generalised least squares (GLS)": "when-the-covariance-is-known",
    "HAC standard errors": "time-series",
    "HC0": "def-robust.hc0",
    "HC1": "def-robust.hc1",
    "HC2": "def-robust.hc2",
    "HC3": "def-robust.hc3",
    "HC3: standard errors": "lm.se-on-worked-example-HC3",
    "Identified parameters": "def-design.is_identified",
    "Jackknife": "def-clusters.jackknife",
    "Maximum likelihood (ML) of a mixed model": "def-dense.ml_loglik",
    "Newey-West standard errors": "time-series",
    "Notation": "notation",
    "QR factorisation": "the-same-answer-the-way-programs-find-it",
    "Quadratic form": "def-algebra.quadratic_form",
    "Random slopes": "beyond-compound-symmetry",
    "Restricted maximum likelihood (REML)": "step-3-the-variances-by-likelihood",
    "Ridge regression": "lm.posterior_mean",
    "Sandwich covariance": "robust",
    "Shrinkage": "predicting-the-groups-effects",
    "Treatment coding": "def-design.indicators",
    "White's standard errors (HC0)": "def-robust.hc0",
    "Two-way clustering": "def-robust.two_way_cluster",
    "Weighted least squares (WLS)": "lm.coef-on-worked-example-weights",
}


def build_index(ids: Iterable[str]) -> dict[str, list[tuple[str, str]]]:
    """Return (name, anchor) pairs, grouped by first letter."""
    rows = sorted(
        [*TOPIC_ANCHORS.items(), *((get_title(id), id) for id in ids)], key=lambda row: row[0].lower()
    )
    return {letter: list(letter_rows) for letter, letter_rows in groupby(rows, lambda row: row[0][0].upper())}


def add_heading_links(page: str) -> str:
    """Add a permalink to each h2 and h3. A heading without an id gets one from its text."""
    used_anchors = set(re.findall(r'<\w[^<>]* id="([^"]+)"', page))

    def add_link(heading: re.Match[str]) -> str:
        tag, anchor, content = heading.groups()
        if not anchor:
            words = re.findall(r"[a-z0-9]+", html.unescape(re.sub(r"<[^>]+>", "", content)).lower())
            anchor = stem = "-".join(words)
            count = 1
            while anchor in used_anchors:
                count += 1
                anchor = f"{stem}-{count}"
            used_anchors.add(anchor)
        link = f'<a class="self" href="#{anchor}" aria-label="Link to this heading">#</a>'
        return f'<{tag} id="{anchor}">{content}{link}</{tag}>'

    return re.sub(r'<(h[23])(?: id="([^"]+)")?>(.*?)</\1>', add_link, page, flags=re.DOTALL)
