"""Pictures are written as asked, and users' text stays text."""

from dataclasses import replace
from xml.etree import ElementTree

import pytest

import tallywalk
from spec_files import load
from tallywalk import SpecError
from tallywalk.analysis.display import result_html
from tallywalk.analysis.plots import check_plot_path, save_plot
from tallywalk.result import Average, CurvePoint, Result, Stage

NASTY = "$\\frac{a$ <b>&"
AVERAGES = {NASTY: Average(1.0, 0.9, 1.1, 2.0)}
STAGES = (Stage("start", 3.0), Stage(NASTY, -1.0))
COUNT = Result("ok", "empirical", 2.0, 1.9, 2.1, basis=NASTY, stages=STAGES, observables=AVERAGES, delta=0.05)
CURVE = replace(COUNT, curve=(CurvePoint(0.0, None, None, None), CurvePoint(1.0, 2.0, 1.9, 2.1, AVERAGES)))


def drawn_text(answer, folder):
    save_plot(answer, folder / "plot.SVG")
    return "\n".join(ElementTree.parse(folder / "plot.SVG").getroot().itertext())


@pytest.mark.parametrize("result", [COUNT, CURVE, replace(COUNT, status="inconclusive", log_z=None, reason=NASTY)])
def test_text_stays_text_in_a_count(result, tmp_path):
    assert NASTY in drawn_text(result, tmp_path)


def test_html_is_escaped():
    html = result_html(COUNT)
    assert "<b>" not in html and "&lt;b&gt;&amp;" in html and "data:image/png;base64," in html


def test_a_tiny_diagnosis_shows_its_states(tmp_path):
    problem = tallywalk.Problem(load('state:\n  variables:\n    - k in ["$a_$", "<i>"]'))
    diagnosis = problem.diagnose()
    assert {"$a_$", "<i>", "mixing time 1"} <= set(drawn_text(diagnosis, tmp_path).splitlines())
    assert "<i>" not in diagnosis._repr_html_() + problem.optimize(cooling=(1, 1, 1))._repr_html_()


def test_a_sampled_diagnosis_as_png(tmp_path):
    save_plot(tallywalk.problem("independent_sets", graph="path_graph(20)").diagnose(seed=1), tmp_path / "runs.png")
    assert (tmp_path / "runs.png").read_bytes().startswith(b"\x89PNG")


def test_bad_paths_and_nothing_to_draw(tmp_path):
    (tmp_path / "folder.png").mkdir()
    for name in ("plot.pdf", "plot", "missing/plot.png", "folder.png"):
        with pytest.raises(SpecError):
            check_plot_path(tmp_path / name)
    with pytest.raises(SpecError, match="nothing to draw"):
        save_plot(Result("inconclusive", reason="time ran out"), tmp_path / "plot.png")
    assert not (tmp_path / "plot.png").exists()


def test_a_curve_names_its_param(tmp_path):
    result = tallywalk.problem("independent_sets", graph="path_graph(3)").count(curve="fugacity", epsilon=0.3, seed=1)
    assert len(result.curve) > 2  # a weight written as the whole number 1 has stages between 0 and 1
    assert "fugacity" in drawn_text(result, tmp_path).splitlines()
