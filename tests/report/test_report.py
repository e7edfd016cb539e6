import os
import pickle
import shutil

import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import sync_playwright
from scipy import sparse

import dfs
from dfs.selectors.base import explanation_of

NASTY = ["<script>alert(1)</script>", "</svg><img src=x>", "$\\frac{$ &amp;", "\x1b[31m", "身長", "_hidden"]
QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]


@pytest.fixture(scope="module")
def visit():
    """Opens a file, checks that it asked for nothing and logged nothing, and gives the page."""
    if not (program := shutil.which("chromium") or shutil.which("chromium-browser")):
        (pytest.fail if os.environ.get("DFS_NEEDS_BROWSER") else pytest.skip)("Chromium is not installed")
    with sync_playwright() as driver, driver.chromium.launch(executable_path=program, args=QUIET) as browser:

        def opened(path):
            page, events = browser.new_page(offline=True), []
            for kind in ("console", "pageerror", "dialog"):
                page.on(kind, lambda event: events.append(event))
            page.on("request", lambda request: events.append(request.url))
            page.goto(path.as_uri())
            assert events == [path.as_uri()]
            assert page.locator("script, img").count() == 0
            return page

        yield opened


@pytest.fixture
def nasty():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(600, len(NASTY))), columns=NASTY)
    return X, pd.Series(X.sum(axis=1) > 0, name="<script>")


@pytest.mark.parametrize(
    ("selector", "sections"),
    [
        (dfs.CFS(), ["Kept", "Relevance", "Redundancy", "The search"]),
        (dfs.Contrast(measure=["su", "p_value"]), ["Kept", "Relevance", "Redundancy", "Contrast thresholds"]),
        (dfs.JMI(k=5), ["Kept", "Relevance", "Redundancy", "The picks", "Dropped"]),
    ],
)
def test_names_stay_text(selector, sections, nasty, visit, tmp_path, computes):
    fitted, n_computes = pickle.loads(pickle.dumps(selector.fit(*nasty))), len(computes)
    fitted.to_html(tmp_path / "report.html")
    assert len(computes) == n_computes
    page = visit(tmp_path / "report.html")
    assert page.locator("h2").all_inner_texts() == sections
    shown = {name.replace("\x1b", "\\x1b") for name in NASTY}
    assert shown <= set(page.locator("td, h3").all_text_contents())
    assert shown <= set(page.locator("svg text").all_text_contents())


def test_the_head_and_the_cards_are_for_a_reviewer(visit, tmp_path):
    rng = np.random.default_rng(0)
    level = rng.choice(NASTY, 1200)
    is_bad = np.isin(level, NASTY[:2])
    age = np.where(np.arange(1200) % 4 == 0, np.nan, rng.normal(size=1200) + is_bad)
    frame = pd.DataFrame({NASTY[1]: level, "age": age, "site": 1, "y": np.where(is_bad, NASTY[0], "good")})
    frame.to_parquet(tmp_path / "<b>.parquet")
    data = dfs.read(tmp_path / "<b>.parquet", target="y", filters=[("site", ">=", 1)], exclude="s*")
    dfs.MRMR(k=2).fit(data).to_html(tmp_path / "report.html")
    page = visit(tmp_path / "report.html")
    assert page.inner_text("h1") == "Kept 2 of 2 features, and 1 may be a leak"
    assert page.inner_text(".alerts li").startswith(f"{NASTY[1]} (kept): possible leak")
    facts = dict(zip(page.locator("dt").all_inner_texts(), page.locator("dd").all_inner_texts(), strict=True))
    assert (facts["Source"], facts["Filters"], facts["Excluded"]) == (str(tmp_path / "<b>.parquet"), "site >= 1", "s*")
    assert facts["Target"].startswith("'y'")
    assert "k=2" in facts["Options"]
    levels, ages = page.locator("article").all()
    rows = [row.locator("td").all_inner_texts() for row in levels.locator("tr").all()[1:]]
    assert {row[0]: row[2] for row in rows} == {
        name.replace("\x1b", "\\x1b"): "100%" if name in NASTY[:2] else "0%" for name in NASTY
    }
    assert "25% missing" in ages.inner_text()
    page.set_viewport_size({"width": 360, "height": 800})
    assert page.evaluate("document.documentElement.scrollWidth") <= 360


def test_the_headline_doubts_picks_from_noise(nasty, visit, tmp_path):
    dfs.MRMR(k=2).fit(nasty[0], np.arange(600) % 2).to_html(tmp_path / "report.html")
    assert visit(tmp_path / "report.html").inner_text("h1") == "Kept 2 of 6 features, which may be noise"


def test_an_evaluation(nasty, visit, tmp_path):
    X, y = nasty
    result = dfs.evaluate(X, {NASTY[0]: dfs.CFS()}, {NASTY[1]: dfs.NaiveBayes(), "c45": dfs.C45()}, y=y, cv=3)
    result.to_html(tmp_path / "report.html")
    page = visit(tmp_path / "report.html")
    assert page.locator("h2").all_inner_texts() == ["Skill with and without selection", "Other metrics", "Stability"]
    assert {*NASTY[:2], f"{result.summary('skill')['mean'].iloc[0]:.3g}"} <= set(page.locator("td").all_text_contents())
    assert "<script>, from 6 features" in page.inner_text("header")
    assert result.verdict().splitlines() == page.locator(".verdict").all_inner_texts()
    assert "<svg" in result._repr_html_()
    assert "<html" not in result._repr_html_()


def test_an_empty_selection(nasty, visit, tmp_path):
    with pytest.warns(UserWarning, match="No feature"):
        dfs.CFS().fit(nasty[0] * 0, nasty[1]).to_html(tmp_path / "select.html")
        result = dfs.evaluate(nasty[0] * 0, dfs.CFS(), dfs.NaiveBayes(), y=nasty[1], cv=2)
    result.to_html(tmp_path / "evaluate.html")
    assert "No feature was selected" in visit(tmp_path / "select.html").inner_text("main")
    assert "Stability" in visit(tmp_path / "evaluate.html").inner_text("main")


def test_a_wide_selection_makes_a_small_page(tmp_path):
    X = sparse.random_array((200, 200_000), density=0.005, rng=0) > 0
    dfs.Ranker(k=50_000).fit(X, np.arange(200) % 2).to_html(tmp_path / "report.html")
    text = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert len(text) < 300_000
    assert "Kept 50,000 of 200,000 features" in text


def test_the_heat_map_is_the_pairwise_matrix(nasty):
    su = dfs.pairwise(*nasty).compute()
    for selector in (dfs.CFS(), dfs.MRMR(k=3)):
        kept = selector.fit(*nasty).get_support()
        assert (
            (
                explanation_of(selector).findings(selector.explain()).heat_map
                == (su - np.diag(su.diagonal()))[kept][:, kept]
            )
            .all()
            .all()
        )
