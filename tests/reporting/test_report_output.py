import dataclasses
import html
import io
import re
import shutil
import subprocess

import matplotlib
import pandas as pd
import pytest
from matplotlib.text import Text
from rich.console import Console
from synthetic_results import corpus, ending_at, results_of, sweep, trial

from ral_ray.reporting import figures, latex
from ral_ray.reporting.canvas import NothingToDraw
from ral_ray.reporting.console import results_table
from ral_ray.reporting.publish import _stem, write_report
from ral_ray.util.files import LocalFiles

pytestmark = pytest.mark.filterwarnings("error")

ODD_NAMES = ["<b>x</b>", r"$\oops$", "_hidden", "=1+1", "[/red]", "pkg.mod:Mine"]


def page_of(results, folder):
    write_report(results, LocalFiles(folder))
    return (folder / "report.html").read_text(encoding="utf-8")


def figure_kinds(folder):
    return {path.stem.split("-")[0] for path in folder.glob("figures/*.png")}


def printed(results):
    output = io.StringIO()
    Console(file=output, width=80, force_terminal=False).print(results_table(results))
    return output.getvalue()


def odd_results():
    dataset = "../<i>$\\bad$ [/b] 数据"
    trials = [trial(name, 100, 0, {100: 0.2, 200: 0.4}, dataset=dataset) for name in ODD_NAMES]
    results = results_of(*trials, corpora=[corpus(dataset, ODD_NAMES, ["<script>problem</script>"])])
    return dataclasses.replace(results, name="<u>run</u>", config={"note": "</pre><script>"})


def test_a_full_report_has_every_figure_and_table_and_needs_no_other_file(tmp_path):
    page = page_of(sweep(episodes=2, budget=200), tmp_path)
    assert figure_kinds(tmp_path) == {
        "gains",
        "curves",
        "updates",
        "seen",
        "episodes",
        "cost",
        "classes",
        "coverage",
    }
    for png in tmp_path.glob("figures/*.png"):
        pdf = png.with_suffix(".pdf").read_bytes()
        assert png.read_bytes().startswith(b"\x89PNG") and pdf.startswith(b"%PDF") and b"/Type3" not in pdf
    tables = {path.stem for path in tmp_path.glob("tables/*.csv")}
    assert tables == {"comparison", "pairwise", "episodes", "rankers", "datasets", "ceilings", "classes"}
    assert page.count("<img") == 8
    assert all(link.startswith(("data:", "#")) for link in re.findall(r'(?:src|href)="([^"]*)"', page))
    text = re.sub(r"<[^>]*>", " ", page)
    assert "corrected for the number of comparisons" in text and "kind: frozen" in text
    assert not re.search(r"\b(nan|None|NA)\b", text)


def test_one_seed_with_budget_zero_and_no_baseline(tmp_path):
    results = results_of(trial("alps", 100, 0, {100: 0.25}), trial("ral", None, 0, {100: 0.25}))
    page = page_of(results, tmp_path)
    assert figure_kinds(tmp_path) == {"gains", "curves", "coverage"}
    assert "no baseline" in page and "too few seeds to tell" in page and "Episodes" not in page
    assert list(pd.read_csv(tmp_path / "tables/comparison.csv")["area"]) == [0.25, 0.25]
    assert "no baseline" in printed(results)


def test_ceilings_alone(tmp_path):
    results = results_of(ceilings=[("data", 0, 12000, 0.612, 0.745)])
    page = page_of(results, tmp_path)
    assert "0.612" in page and "Ranking" not in page and "No trial" not in page
    assert "macro-F1 0.612, micro-F1 0.745" in printed(results)


@pytest.mark.parametrize("started", [[], [trial("ral", None, 41, {100: 0.987})]])
def test_no_finished_trial(started, tmp_path):
    results = results_of(*started, unfinished=[("data", "ral", None, 41)])
    page = page_of(results, tmp_path)
    assert "No trial has finished" in page and "<td>41</td>" in page and "0.987" not in page
    assert pd.read_csv(tmp_path / "tables/comparison.csv").empty
    assert "1 of 1 trials" in printed(results)


def test_odd_names_stay_text_in_the_page_and_tables(tmp_path):
    with matplotlib.rc_context({"text.usetex": True}):
        page = page_of(odd_results(), tmp_path)
    assert not re.search(r"<(script|i|u)>|<b>x", page)
    assert all(html.escape(name) in page for name in ODD_NAMES)
    assert all(re.fullmatch(r"[a-z0-9_-]+\.[a-z]+", path.name) for path in tmp_path.glob("*/*"))
    assert "'=1+1" in set(pd.read_csv(tmp_path / "tables/comparison.csv")["strategy"])


def test_odd_names_stay_text_in_the_console_and_legends():
    output = printed(odd_results())
    assert all(name in output for name in [*ODD_NAMES, "[/b]"])
    assert "\x1b" not in printed(results_of(trial("\x1b[2J", 100, 0, {100: 0.2})))
    (legend,) = figures.learning_curves(
        results_of(*(trial(name, 100, 0, {100: 0.2}) for name in ODD_NAMES))
    ).legends
    assert {text.get_text() for text in legend.findobj(Text) if not text.get_parse_math()} >= set(ODD_NAMES)


def test_similar_dataset_names_get_files_of_their_own():
    names = ["news", "News", "news ", "a/b", "a b", "..", "", "数据", "x" * 300, "x" * 301]
    stems = {_stem(name) for name in names}
    assert len(stems) == len(names) and "news" in stems
    assert all(re.fullmatch(r"[a-z0-9_-]{1,49}", stem) for stem in stems)


def test_many_curves_are_split_by_update_size_and_each_strategy_keeps_its_look():
    strategies = ["random", *(f"variant-{index}" for index in range(11))]
    figure = figures.learning_curves(sweep(strategies, sizes=(25, 100), seeds=1, budget=100))
    assert [axes.get_title() for axes in figure.axes] == ["Update size 25"] * 2 + ["Update size 100"] * 2
    looks = [[(line.get_color(), line.get_linestyle()) for line in axes.lines] for axes in figure.axes]
    assert all(look == looks[0] for look in looks)
    assert len(set(looks[0])) == len(strategies) + 2  # the agent and the ceiling
    assert figure.axes[0].get_ylim() == figure.axes[2].get_ylim()


def test_the_curve_shows_the_mean_its_interval_and_the_ceiling():
    trials = [
        trial("random", 100, seed, {100: 0.4, 200: final}) for seed, final in enumerate([0.4, 0.5, 0.6])
    ]
    macro = figures.learning_curves(results_of(*trials, ceilings=[("data", 0, 900, 0.9, 0.95)])).axes[0]
    mean, ceiling = macro.lines
    assert list(mean.get_ydata()) == pytest.approx([0.4, 0.5])
    band = macro.collections[0].get_paths()[0].vertices[:, 1]
    assert (band.min(), band.max()) == pytest.approx((0.25159, 0.74841), abs=1e-5)
    assert ceiling.get_ydata()[0] == 0.9 < macro.get_ylim()[1]


def test_the_console_ranking_has_a_line_per_strategy_at_80_columns():
    output = printed(sweep(["random", "uncertainty"], ["ral-nostrats"], seeds=2, budget=100))
    row = r"uncertainty \(100\) +0\.\d{3} +random \(100\) +[+-]0\.\d{3} ± 0\.\d{3} +too few seeds to tell"
    assert re.search(row, output)
    assert max(map(len, output.splitlines())) <= 80


def test_the_cost_figure_has_all_of_the_selection_time_and_not_only_the_rankers():
    trials = *ending_at("random", 100, [0.4]), *ending_at("ral-plus", None, [0.5])
    results = results_of(*trials, rankers=[("data", "ral-plus", None, 0, "uncertainty", 0.28, 0)])
    point = figures.cost_against_gain(results).axes[0].lines[0]
    assert list(point.get_xydata()[0]) == pytest.approx([7, 0.1])


def test_a_figure_saved_by_the_caller_has_the_reports_fonts_and_one_with_no_data_says_so():
    results = results_of(*ending_at("random", 100, [0.4]))
    with matplotlib.rc_context({"pdf.fonttype": 3, "text.usetex": True}):
        figures.learning_curves(results).savefig(pdf := io.BytesIO(), format="pdf")
    assert b"/CIDFontType2" in pdf.getvalue() and b"/Type3" not in pdf.getvalue()
    with pytest.raises(NothingToDraw, match="no agent"):
        figures.update_sizes(results)


def test_the_bars_of_the_rank_diagram_join_what_lies_within_the_critical_difference():
    trials = [
        trial(strategy, 100, 0, {100: score}, dataset=f"data{index}")
        for index in range(5)
        for strategy, score in {"a": 0.9, "b": 0.8, "c": 0.7, "d": 0.6}.items()
    ]
    (axes,) = figures.critical_difference(results_of(*trials)).axes  # the difference is 2.1
    assert [list(line.get_xdata()) for line in axes.lines if line.get_linewidth() > 2] == [[1, 3], [2, 4]]


def test_latex_has_the_scores_and_keeps_names_as_text():
    trials = *ending_at("random", 100, [0.3, 0.4, 0.5]), *ending_at(r"[a]_1 & \b%", 100, [0.49, 0.6, 0.71])
    table = latex.ranking(results_of(*trials).shown["comparison"])
    name, score = r"{[}a]\_1 \& \textbackslash{}b\% (100)", r"\textbf{0.600}{\scriptsize$\pm$0.273}"
    assert (
        f"\n{name} & {score}" in table
        and r"& random (100) & +0.200 $\pm$ 0.025 & \textless{}0.001 \\" in table
    )


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex")
def test_the_latex_compiles(tmp_path):
    names = [*ODD_NAMES, "*é~^#{", "random"]
    results = results_of(
        *(t for n in names for d in ("a_b", "c") for t in ending_at(n, 9, [0.3, 0.4], dataset=d))
    )
    tables = latex.overview(results) + latex.ranking(results.shown["comparison"])
    (tmp_path / "paper.tex").write_text(
        r"\documentclass{article}\usepackage{booktabs}\begin{document}" + tables + r"\end{document}"
    )
    subprocess.run(["pdflatex", "-halt-on-error", "paper.tex"], cwd=tmp_path, check=True, capture_output=True)
    assert (tmp_path / "paper.pdf").stat().st_size


def test_characters_that_the_default_font_lacks_get_another_or_a_warning(monkeypatch, caplog):
    stix = matplotlib.get_data_path() + "/fonts/ttf/STIXGeneral.ttf"
    monkeypatch.setattr("matplotlib.font_manager.findSystemFonts", lambda: [stix])
    title = figures.learning_curves(results_of(trial("dal", 9, 0, {9: 0.2}, dataset="\u24b6"))).texts[0]
    assert title.get_fontfamily() == ["DejaVu Sans", "STIXGeneral"] and not caplog.text
    figures.learning_curves(results_of(trial("dal", 9, 0, {9: 0.2}, dataset="\u732b")))
    assert "No installed font has \u732b" in caplog.text


def test_accuracy_is_shown_for_the_datasets_that_have_it(tmp_path, monkeypatch):
    monkeypatch.setattr("ral_ray.reporting.publish.OF_DATASET", {})
    results = results_of(*ending_at("random", 9, [0.3, 0.4]), *ending_at("random", 9, [0.3], dataset="many"))
    results.rounds["accuracy"] = (results.rounds["macro_f1"] + 0.421).where(
        results.rounds["dataset"] == "data"
    )
    page = page_of(results, tmp_path)
    assert results.comparison["accuracy"].dropna().tolist() == pytest.approx([0.771])
    assert page.count(">Accuracy<") == page.count("0.771 ±") == 1
    tables = [(tmp_path / f"tables/comparison-{name}.tex").read_text() for name in ("data", "many")]
    assert "0.771" in tables[0] and "Accuracy" not in tables[1]
