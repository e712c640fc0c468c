"""The book and the page for a check: complete, true to the code, and safe with users' text."""

import html
import importlib
import re
import sys
from dataclasses import replace
from html.parser import HTMLParser
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf

import parity_tests
from parity_tests import api, book, check
from parity_tests.book import convention_examples, experiments, figures, markup
from parity_tests.core.suppression import suppress_warnings
from parity_tests.harness.mutants import MUTANTS, Mutant
from parity_tests.harness.quantities import CATALOGUE, LINEAR, TOPICS
from parity_tests.reports import calls, entries, equations, source
from parity_tests.store import FIXTURES
from reference_impl import LinearFit, robust
from reference_impl.covariances import TYPES

TEMPLATES = sorted(Path(book.__file__).parent.rglob("*.html"))
MARKUP_TEXT = "<script>alert(1)</script> $x^2$ \\(y\\) {{ 7 * 7 }}"


class Page(HTMLParser):
    def __init__(self, source):
        super().__init__()
        self.source, self.text, self.tags, self.attributes = source, "", set(), []
        self.feed(re.sub(r"<style>.*?</style>", "", source, flags=re.DOTALL))

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.attributes += attributes

    def handle_data(self, data):
        self.text += data

    def get_attributes(self, attribute):
        return [value for name, value in self.attributes if name == attribute]

    def find_entry(self, id):
        return re.search(
            rf'<article class="entry" id="{re.escape(id)}">.*?</article>', self.source, re.DOTALL
        )[0]


def strip_tags(fragment):
    return html.unescape(re.sub(r"<[^>]+>", "", fragment))


@pytest.fixture(scope="module")
def page():
    return Page(book.render_book())


def test_every_quantity_is_there_with_its_equation_and_source(page):
    for id, quantity in CATALOGUE.items():
        entry = page.find_entry(id)

        assert quantity.description in strip_tags(entry) and "<math>" in entry, id
        assert f'href="#def-{source.get_qualified_name(entries.build_entry(id).formula)}"' in entry, id


def test_every_formula_is_rendered_once(page):
    names = page.get_attributes("id")

    assert len(names) == len(set(names))
    for function in book.FORMULAS:
        assert f"def-{source.get_qualified_name(function)}" in names
        assert source.get_source(function) in page.text


def test_every_mutant_is_shown_with_two_different_numbers(page):
    for id in MUTANTS:
        row = re.search(rf'id="mistake-{id}".*?</small>', page.source, re.DOTALL)[0]
        wrong, expected = re.search(r"✗ wrong(\S+)✓ right(\S+)", strip_tags(row)).groups()

        assert wrong != expected, id
    assert re.search(r"9\.677951✓ right1\.020146", page.text)  # both as R prints them


def test_new_quantities_and_mutants_appear_without_template_changes(page, monkeypatch):
    new = replace(CATALOGUE["lm.sse"], id="lm.novel")
    monkeypatch.setitem(CATALOGUE, new.id, new)
    monkeypatch.setitem(LINEAR, new.id, new)
    monkeypatch.setitem(TOPICS, "a new topic", [new])
    monkeypatch.setitem(
        MUTANTS,
        "novel",
        Mutant("novel", new.id, "it was doubled", {LinearFit.sse: lambda f: 2 * f.resid @ f.resid}),
    )
    book.select_quantities.cache_clear()
    try:
        rebuilt = Page(book.render_book())
    finally:
        book.select_quantities.cache_clear()

    assert "842.9647" in rebuilt.find_entry("lm.novel")  # R's deviance(m)
    assert "sse = 2 * f.resid @ f.resid" in rebuilt.text and "1685.929" in rebuilt.text
    assert rebuilt.source.partition('id="mistakes"')[0] == page.source.partition('id="mistakes"')[0]


def test_every_equation_is_well_formed_and_no_markup_is_left_raw(page):
    for equation in re.findall(r"<math>.*?</math>", page.source):
        assert ElementTree.fromstring(equation).tag == "math"
    prose = strip_tags(re.sub(r"<(pre|style).*?</\1>", "", page.source, flags=re.DOTALL))

    assert not re.findall(r"[\\$`]|\{\{|</?code|&#?\w+;", prose)


def test_unknown_latex_command_is_rejected():
    with pytest.raises(ValueError, match="does not convert"):
        markup.render_math(r"\nosuchcommand{x}")


def test_page_has_no_external_resources(page):
    assert not page.tags & {"script", "link", "iframe", "object"}
    assert not re.findall(r"url\(|@import", page.source)
    assert all(anchor.startswith("data:image/svg+xml") for anchor in page.get_attributes("src"))
    assert len(page.get_attributes("alt")) == len(page.get_attributes("src")) > 10
    assert set(page.get_attributes("href")) <= {f"#{name}" for name in page.get_attributes("id")}
    assert len(page.source.encode()) < 3_000_000


def test_figure_with_an_unlabelled_axis_is_rejected():
    with pytest.raises(ValueError, match="unlabelled"):
        figures.as_data_url(lambda ax: ax.set(xlabel="x"))()


@pytest.mark.parametrize(
    ("anchor", "latex", "other_latex"),
    [
        ("lm.df_model", r"p - 1 \text{ with a constant, and } p \text{ without}", "n - p"),
        ("lm.aic_with_scale", r"AIC = -2\ell + 2(p + 1)", r"AIC = -2\ell + 2k"),
        ("lm.cov", "C = s^2 (X'X)^{-1}", r"C = A \Sigma A',"),
        ("lm.coef-on-worked-example-weights", "b = (X'WX)^{-1}X'Wy,", "b = (X'X)^{-1}X'y = R^{-1}Q'y"),
        ("lmm.aic", r"AIC = -2\ell + 2k", r"AIC = -2\ell_R + 2k"),
        ("lmm.resid", r"y - X \hat\beta - Z \hat b", "e = y - Xb = (I - H)y"),
    ],
)
def test_a_box_shows_its_own_equation_and_not_that_of_a_shared_function(page, anchor, latex, other_latex):
    assert markup.render_math(latex) in page.find_entry(anchor)
    assert markup.render_math(other_latex) not in page.find_entry(anchor)


def test_a_robust_box_shows_its_own_estimator_and_links_to_it(page):
    for id in ("lm.cov", "lm.se"):
        box = page.find_entry(f"{id}-on-worked-example-HC3")

        assert markup.render_math(f"C = {source.get_equations(robust.hc3)[0]}") in box
        assert 'href="#def-robust.hc3"' in box and "robust.hc3" not in page.find_entry(id)


def test_every_robust_covariance_has_a_function_to_link_to():
    assert set(equations.ESTIMATORS) == {name for name, kind in TYPES.items() if not kind.classical}


def test_every_heading_and_box_links_to_itself(page):
    headings = re.findall(r"<(h[23])([^>]*)>(.*?)</\1>", page.source, re.DOTALL)
    boxes = re.findall(r"<(article)([^>]*)>(.*?)</h4>", page.source, re.DOTALL)

    assert len(headings) > 50 and len(boxes) > len(CATALOGUE)
    for _, attributes, content in headings + boxes:
        anchor = re.search(r'id="(.+?)"', attributes)[1]
        assert f'class="self" href="#{anchor}"' in content, anchor


def test_index_has_a_unique_name_for_every_quantity(page):
    index = page.source.partition('id="index"')[2]
    links = re.findall(r'<li[^>]*><a href="#(.+?)">(.+?)</a>', index)
    names = {html.unescape(name): anchor for anchor, name in links}

    assert len(names) == len(links) and set(names.values()) > set(CATALOGUE)
    assert names["Cook's distance"] == "lm.cooks_d" and names["HC3"] == "def-robust.hc3"


def test_every_chapter_has_its_data_before_its_first_box_and_ends_with_exercises(page):
    chapters = page.source.split('<section class="chapter">')[1:-2]  # less the appendix and the index

    assert len(chapters) == 14
    for chapter in chapters:
        boxes = re.findall(r'<article class="(\w+)"', chapter)
        assert boxes[0] == "data" and boxes[-2:] == ["exercise"] * 2


@pytest.mark.parametrize(
    ("term", "meaning"),
    [
        ("REML", "restricted maximum likelihood"),
        ("MixedLM", "its class MixedLM"),
        ("BLUP", "unbiased predictor"),
    ],
)
def test_a_term_is_explained_where_it_first_appears(page, term, meaning):
    offset = page.text.index(term)

    assert meaning in page.text[offset - 60 : offset + 60]


def test_the_chapter_on_predictions_sets_the_summed_variances_beside_the_correct_value(page):
    chapter = strip_tags(page.source.partition('<h2 id="predictions">')[2].partition("<h2")[0])

    assert "9.677951 in place of 1.020146" in chapter  # both as R prints them


def test_no_computed_number_is_typed_into_a_template():
    literals = {
        path.name: re.findall(r"\d\.\d{3,}|\d\.\d+%", path.read_text(encoding="utf-8")) for path in TEMPLATES
    }

    assert len(literals) > 10
    assert {
        name: numbers for name, numbers in literals.items() if set(numbers) - {"0.001"}
    } == {}  # a format's threshold


def test_candidate_models_are_classified_by_linearity():
    verdicts = [experiments.classify_model(candidate) for candidate in experiments.CANDIDATES.values()]

    assert verdicts == [(True, True), (True, True), (False, True), (False, False)]


def test_the_explicit_inverse_loses_about_twice_the_digits_of_qr():
    with suppress_warnings():
        condition, methods = experiments.fit_shifted_predictor(1e6)
    lost = {method: 16 - digits for method, (_, digits) in methods.items()}

    assert lost["QR"] < 1.5 * np.log10(condition) < lost["explicit inverse"]


def test_the_conventions_page_is_current():
    page = Path(__file__).parents[3] / "docs/conventions.md"

    assert page.read_text(encoding="utf-8") == convention_examples.render_markdown() + "\n", "run `make docs`"


@pytest.mark.parametrize("library", ["jinja2", "latex2mathml", "matplotlib", "pygments"])
def test_importing_the_book_fails_without_any_one_library(library, monkeypatch):
    for name in [name for name in sys.modules if name.startswith((book.__name__, f"{library}."))]:
        monkeypatch.delitem(sys.modules, name)
    monkeypatch.setitem(sys.modules, library, None)
    monkeypatch.setattr(parity_tests, "book", book)

    with pytest.raises(ModuleNotFoundError, match=library):
        importlib.import_module(book.__name__)


def make_table(rows=40):
    rng = np.random.default_rng(0)
    x, g = rng.normal(size=rows), np.arange(rows) % 8
    return pd.DataFrame({"y": x + g + rng.normal(size=rows), "x": x, "g": g})


def fit_off_by_one(case):
    return {"lm.coef": np.linalg.lstsq(case.X, case.y, rcond=None)[0] + 1}


def raise_error(case):
    raise RuntimeError(MARKUP_TEXT)


@pytest.mark.parametrize("formula", ["y ~ `<script>` + label", "y ~ `<script>` + (1 | label)"])
def test_column_names_and_labels_stay_text(formula):
    data = (
        make_table()
        .rename(columns={"x": "<script>"})
        .assign(label=lambda d: [f"{MARKUP_TEXT}{g}" for g in d.g])
    )
    result = api.check(data, formula)

    for page in map(Page, [book.render_check_page(result), result._repr_html_()]):
        assert "script" not in page.tags
        assert "<script>" in page.text
        assert MARKUP_TEXT in page.text or "|" in formula


@pytest.mark.parametrize(
    "subject", [raise_error, lambda case: {"lm.coef": lambda: raise_error(case), MARKUP_TEXT: 1}]
)
def test_a_subjects_messages_stay_text(subject):
    result = api.check(make_table(), "y ~ x", subject=subject)

    for page in map(Page, [book.render_check_page(result), result._repr_html_()]):
        assert "script" not in page.tags
        assert MARKUP_TEXT in page.text


def test_a_report_shows_only_calls_that_work_on_the_users_own_fit():
    data = pd.read_csv(FIXTURES / "mixed/sleepstudy.csv")
    linear = smf.ols("Reaction ~ Days", data).fit()
    mixed = smf.mixedlm("Reaction ~ Days", data, groups="Subject").fit()
    for fit in (linear, mixed):
        result = check(fit)
        boxes = re.findall(r'<article class="entry" id="(.+?)"', page := book.render_check_page(result))
        shown = {id: call for id in boxes if (call := calls.format_results_call(id))}

        assert len(shown) > 5 and markup.highlight_code("fit.llf") in page
        for id, call in shown.items():
            *imports, expression = call.split("\n")
            namespace = {"fit": fit}
            exec("\n".join(imports), namespace)
            value = eval(expression, namespace)
            value = np.ravel(list(value.values()) if isinstance(value, dict) else value)
            np.testing.assert_allclose(
                value, result.evaluation.get_actual(CATALOGUE[id]).ravel(), rtol=1e-9, err_msg=id
            )


def test_check_page_starts_with_the_verdict():
    passed, failed = (
        Page(book.render_check_page(api.check(make_table(), "y ~ x", subject=subject)))
        for subject in (None, fit_off_by_one)
    )

    assert passed.text.split(maxsplit=2)[2].startswith("✓\xa0The check passes")
    assert failed.text.split(maxsplit=2)[2].startswith("✗\xa0The check fails")
    assert "fit.params" in passed.text and "statsmodels" not in failed.text
    assert "✗\xa0differs" in failed.find_entry("lm.coef").replace(
        "&nbsp;", "\xa0"
    ) and "<mark>" in failed.find_entry("lm.coef")
    for page in (passed, failed):
        assert set(page.get_attributes("href")) <= {f"#{name}" for name in page.get_attributes("id")}


def test_unsupported_case_still_shows_the_reference_fit():
    data = make_table()
    page = Page(book.render_check_page(api.check(data, "y ~ x", cov_type="HC3", subject=fit_off_by_one)))

    assert "does not support HC3" in page.text
    assert f"{np.polyfit(data.x, data.y, 1)[0]:#.7g}" in page.text


def test_known_defect_is_shown_with_its_workaround():
    case = entries.get_reference("worked-grouped-mixed").case
    page = Page(book.render_check_page(api.check(pd.DataFrame(case.invocation.variables), case.formula)))

    assert "start_params=" in page.text
    assert "-32.8309374" in page.text  # lme4's maximum
    assert "wrong" in page.find_entry("lmm.G") and "agrees" not in page.find_entry("lmm.G")


def test_the_page_does_not_grow_with_the_data():
    small, large = (book.render_check_page(api.check(make_table(rows), "y ~ x")) for rows in (300, 20_000))

    assert len(large) < 1.05 * len(small) < 400_000
    assert "20000 entries" in large
