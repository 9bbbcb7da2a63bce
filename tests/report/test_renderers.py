import base64
import csv
import html
import io
import json
import os
import re
import shutil
import subprocess
from xml.etree import ElementTree

import matplotlib
import numpy as np
import pandas as pd
import pytest
from markdown_it import MarkdownIt

import sparkfair as sf
from sparkfair.mitigation import alternatives, before_and_after

CONTROLS = re.compile("[\x00-\x09\x0b-\x1f\u202e]")

# Runs in a page that frames the report at a phone's width, which is narrower than a headless window can be.
PROBE = """<iframe src="report.html" width="390" height="800" onload="
  const page = this.contentDocument;
  document.body.textContent = JSON.stringify({
    title: page.title,
    findings: [...page.querySelectorAll('.finding h3')].map(heading => heading.textContent),
    cells: [...page.querySelectorAll('td')].map(cell => cell.textContent),
    injected: page.querySelectorAll('script, b, i, u, [onerror]').length,
    drawn: [...page.images].map(image => image.naturalWidth > 0),
    addresses: [...page.querySelectorAll('[src], [href]')].map(element => (element.src || element.href).slice(0, 5)),
    overflow: page.documentElement.scrollWidth - page.documentElement.clientWidth,
  })"></iframe>"""


# Every table that scrolls sideways or hides a verdict, at each width, and the columns that a desktop hides.
WIDTHS = """<iframe src="report.html" height="800" onload="
  const page = this.contentDocument, seen = {};
  page.querySelectorAll('details').forEach(part => part.open = true);
  for (const width of [1280, 1000, 840, 700, 600, 390, 360]) {
    this.width = width;
    const tables = [...page.querySelectorAll('.scroll')];
    seen[width] = {
      scrolling: tables.filter(box => box.scrollWidth > box.clientWidth + 1).map(box => box.textContent.slice(0, 60)),
      hidden: [...page.querySelectorAll('th')].filter(title => !title.offsetWidth).map(title => title.textContent),
    };
  }
  document.body.textContent = JSON.stringify(seen)"></iframe>"""


def in_browser(report, folder, probe=PROBE):
    browser = shutil.which("chromium") or shutil.which("google-chrome") or pytest.skip("Chromium is not installed")
    # Without its content policy, so that the escaping alone has to hold.
    page, removed = re.subn("<meta http-equiv[^>]*>", "", report.to_html())
    assert removed == 1
    (folder / "report.html").write_text(page, encoding="utf-8")
    (folder / "probe.html").write_text(probe)
    flags = ["--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking"]
    flags += ["--disable-component-update", "--disable-sync", "--allow-file-access-from-files"]
    flags += ["--no-sandbox"] * (hasattr(os, "geteuid") and os.geteuid() == 0)
    command = [browser, *flags, f"--user-data-dir={folder / 'profile'}", "--dump-dom", (folder / "probe.html").as_uri()]
    dom = subprocess.run(command, capture_output=True, encoding="utf-8", check=True, timeout=120).stdout
    return json.loads(html.unescape(re.search("<body>(.*)</body>", dom, re.DOTALL)[1]))


def chart_texts(page):
    charts = [ElementTree.fromstring(base64.b64decode(data)) for data in re.findall('base64,([^"]+)', page)]
    return {text.text for chart in charts for text in chart.iter("{http://www.w3.org/2000/svg}text")}


def test_a_browser_shows_the_findings_on_a_phone_without_a_network(demo, tmp_path):
    seen = in_browser(demo, tmp_path)
    assert seen["findings"][0] == "INVESTIGATE race = Black AND sex = Female AND age 50–69"
    assert seen["drawn"] == [True] * 4 and set(seen["addresses"]) == {"data:"} and seen["overflow"] == 0


@pytest.fixture(scope="module")
def priced(loans):
    asked = {"amount": "apr", "favorable": "low", "controls": ["income", "debt_ratio"], "strata": "region"}
    return sf.audit(loans[:20_000], protected=["race", "sex"], **asked)


@pytest.mark.parametrize("name", [pytest.param("everything", marks=pytest.mark.slow), "priced"])
def test_tables_fit_every_screen_with_their_verdicts_in_view(request, name, tmp_path):
    seen = in_browser(request.getfixturevalue(name), tmp_path, WIDTHS)
    assert {width: at["scrolling"] for width, at in seen.items() if at["scrolling"]} == {}
    assert not seen["1280"]["hidden"] and "z" in seen["390"]["hidden"]
    assert not any("Verdict" in at["hidden"] for at in seen.values())


def drawn(report, name):
    """The points of a chart from top to bottom, each with the ends of its line."""
    (axes,) = report.figures()[name].axes
    points = {y: x for line in axes.lines if line.get_marker() != "None" for x, y in line.get_xydata()}
    ends = {a[1]: [a[0], b[0]] for lines in axes.collections for a, b in lines.get_segments()}
    return [[points[y], *ends.get(y, ())] for y in sorted(points)]


def test_the_charts_of_an_amount_plot_its_gaps(priced):
    raw, adjusted = (
        pd.DataFrame(priced.to_dict()[part]["groups"]).dropna(subset="gap") for part in ("amounts", "adjusted")
    )
    shares = 100 * raw[["gap_share", "gap_share_low", "gap_share_high"]].to_numpy()
    np.testing.assert_allclose(drawn(priced, "amount_gaps"), shares)
    both = drawn(priced, "adjusted_gaps")
    for points, table in ((both[::2], raw), (both[1::2], adjusted)):
        np.testing.assert_allclose(points, table[["gap", "gap_low", "gap_high"]])
    assert f"Widest gap in mean apr {shares[:, 0].max():+.1f}% (race = Hispanic" in " ".join(str(priced).split())


def test_the_chart_of_a_decision_sets_the_raw_gap_beside_the_adjusted(loans):
    table = loans[:20_000].assign(rich=lambda t: np.where(t["income"] * np.exp(t["id"] % 7 / 7) > 9e4, "yes", "no"))
    report = sf.audit(table, protected="rich", outcome="approved", favorable=1, controls="income")
    (raw, low, high), (adjusted, *_) = drawn(report, "adjusted_gaps")
    rates = table.groupby("rich")["approved"].mean()
    assert low < raw < high < adjusted and raw == pytest.approx(100 * (rates["no"] - rates["yes"]))
    assert adjusted == pytest.approx(100 * report.adjusted.groups["gap"].dropna().item())


def test_hostile_labels_stay_inert_in_a_browser(hostile, tmp_path):
    seen = in_browser(hostile, tmp_path)
    assert (seen["title"], seen["injected"], seen["overflow"]) == ("Bias audit", 0, 0)
    assert seen["drawn"] == [True] * 4
    assert "<script>document.title='ran'</script>" in seen["cells"]
    assert any("=<i>who</i> = " in finding for finding in seen["findings"])


def test_hostile_labels_stay_text_in_charts(hostile):
    assert {"$x^{$", "$side$", "=cmd()", r"\x1b[31mred\x07"} <= chart_texts(hostile.to_html())
    for figure in hostile.figures().values():
        figure.savefig(io.BytesIO(), format="png")  # reading "$x^{$" as mathematics would raise


def test_no_form_holds_a_control_character(hostile):
    for text in (str(hostile), hostile.to_html(), hostile.to_markdown(), hostile.to_csv(), hostile.to_json()):
        assert not CONTROLS.search(text)
    assert "[bold]a|b*c*[/bold]" in str(hostile)


def test_hostile_labels_stay_text_in_markdown(hostile):
    rendered = MarkdownIt("commonmark").enable("table").render(hostile.to_markdown())
    assert not re.search("<(script|img|b|i|u|a|em|code)[ >]", rendered)
    assert "<td>[bold]a|b*c*[/bold] [x](y)</td>" in rendered


def test_no_csv_cell_is_a_formula(hostile):
    cells = [cell for row in csv.reader(io.StringIO(hostile.to_csv())) for cell in row]
    assert "'=cmd()" in cells and "'+right" in cells
    assert [c for c in cells if c.startswith(tuple("=+-@")) and not re.fullmatch(r"-[\d.e+-]+", c)] == []


def test_the_csv_holds_unrounded_figures(demo, loans):
    table = pd.read_csv(io.StringIO(demo.to_csv()))
    by_race = table[table["table"].str.startswith("Selection rate by race:")].set_index("group")
    assert by_race["rate"].to_dict() == pytest.approx(loans.groupby("race").approved.mean().to_dict(), abs=1e-15)


def test_every_section_is_shown_and_draws_no_legal_conclusion(everything, loans):
    options = {"protected": ["race", "sex"], "label": "repaid", "outcome": "approved", "favorable": 1}
    report = everything.with_sections(alternatives=alternatives(loans[:20_000], scores=["score"], **options))
    page = report.to_html()
    assert re.findall("<h2>(.*)</h2>", page) == [
        *("Impact ratios", "Intersections", "Subgroups", "ℓ∞ test", "Within strata", "Stages", "Error rates", "Scores"),
        *("Root causes", "Representation", "Local Law 144", "Alternatives", "Gates", "Method", "Rows", "Provenance"),
    ]
    assert len(report.figures()) == page.count("<img") == 10
    assert {"share", "false_negatives", "auc"} <= {each["kind"] for f in report.findings for each in f["evidence"]}
    assert not re.search(r"complian|illegal|\bnan\b|\bNone\b", str(report) + report.to_markdown())


def test_a_nightly_report_draws_its_trends(loans, decision, tmp_path):
    table = loans[:30_000].assign(day=lambda t: "2026-03-0" + (1 + t.id % 3).astype(str))
    for until in ("2026-03-02", "2026-03-03"):
        report = sf.audit_nightly(table, state=str(tmp_path), day="day", window=2, until=until, **decision)
    (axes,) = report.figures()["trends"].axes
    assert sorted(label.get_text() for label in axes.get_xticklabels()) == ["2026-03-02", "2026-03-03"]
    assert "ongoing" in report.to_html() and "It dates from 2026-03-02." in report.to_markdown()


def test_the_ratio_chart_plots_the_ratios_and_leaves_matplotlib_alone(demo):
    before = matplotlib.rcParams["font.size"]
    with matplotlib.rc_context({"text.usetex": True}):
        (axes,) = demo.figures()["impact_ratios"].axes
        assert matplotlib.rcParams["text.usetex"] and not axes.texts[0].get_usetex()
    plotted = [x for line in axes.lines if line.get_marker() != "None" for x in line.get_xdata()]
    assert sorted(plotted) == sorted(ratio for table in demo.impact[:3] for ratio in table.groups["impact_ratio"])
    assert matplotlib.rcParams["font.size"] == before


def test_each_result_shows_itself_in_a_notebook(everything, loans):
    counts, analysis = everything.counts, everything.analysis
    practices = loans[:5000].assign(after=lambda t: (t.score >= 0.4).astype(int))
    shown = {
        "90% interval": sf.disparate_impact(counts, "sex", confidence=0.9),
        "Within strata": analysis.strata[0],
        "Each stage by race": analysis.funnel[0],
        "Error rates by race": analysis.error_rates[0],
        "Scores by race": analysis.scores[0],
        "Intersections": analysis,
        "proved to be the maximum": everything.msd,
        "lowest ratio": everything.subgroups,
        "sex = Male": sf.discrepancy(counts, {"sex": "Male"}),
        "Share of sample B": sf.compare(loans[:500], loans[500:999], protected="race").msd,
        "Worst cell": everything.linf,
        "Applicants": everything.ll144,
        "Proxy strength": everything.root_causes,
        "In the population": everything.representation,
        "Each practice": before_and_after(
            practices, before="approved", after="after", label="repaid", protected=["race", "sex"], favorable=1
        ),
        "for investigation": everything,
    }
    for text, result in shown.items():
        fragment = result._repr_html_()
        assert text in fragment and "<html" not in fragment and "body {" not in fragment
