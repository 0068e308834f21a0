"""The closing text, results.csv, and report.html in a real browser."""

import csv
import html
import json
import os
import re
import shutil
import subprocess
from dataclasses import replace

import pytest
from typer.testing import CliRunner

from tallywalk.batch import Row
from tallywalk.batch.plots import BOTTOM, LEFT, RIGHT, TOP, sweep_plots
from tallywalk.batch.report import report_pieces
from tallywalk.batch.rows import Estimate
from tallywalk.batch.table import as_text
from tallywalk.cli import app

pytestmark = pytest.mark.usefixtures("inline")
CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
FLAGS = "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking --disable-sync"
MARKUP = "</script><img src=x onerror=alert(1)><b class=injected>&amp;"

DRIVER = """<iframe src="report.html" width="1300" height="900"></iframe><pre></pre><script>
onload = () => {
  const page = frames[0].document, all = (selector) => [...page.querySelectorAll(selector)];
  const column = (k) => all(".run").map((run) => run.cells[k].textContent);
  const sorted = (k) => (all("#runs > thead button")[k].click(), column(k));
  const opened = (run) => (run.click(), [...run.nextSibling.querySelectorAll("dd, h3, td")].map((e) => e.textContent));
  const filtered = (text) => {
    Object.assign(page.getElementById("filter"), { value: text }).dispatchEvent(new Event("input"));
    return column(0);
  };
  document.querySelector("pre").textContent = JSON.stringify(%s);
};
</script>"""


def in_browser(out, expression):
    """The value of a JavaScript expression, evaluated against the report."""
    if not CHROMIUM:
        pytest.skip("Chromium is not installed")
    (driver := out / "driver.html").write_text(DRIVER % expression)
    flags = [*FLAGS.split(), "--disable-component-update", "--allow-file-access-from-files"]
    flags += ["--no-sandbox"] if hasattr(os, "geteuid") and os.geteuid() == 0 else []
    command = [CHROMIUM, *flags, f"--user-data-dir={out / 'profile'}", "--dump-dom", driver.as_uri()]
    page = subprocess.run(command, capture_output=True, encoding="utf-8", timeout=120, check=True).stdout
    return json.loads(html.unescape(re.search("<pre>(.*?)</pre>", page, re.DOTALL)[1]))


def test_exit_status_and_closing_table(folder):
    def batch(*more):
        return CliRunner().invoke(app, ["batch", str(folder.specs), "--out", str(folder.out), *more])

    assert batch().exit_code == 2
    folder.colorings("a\x1b[2J.yaml", "expect: 12")
    passed, failed = batch(), batch("--set", "q=4")
    assert (passed.exit_code, failed.exit_code) == (0, 1)
    assert re.search(r"a\\x1b\[2J.yaml +ok +12 +2.4849 +exact +met", passed.stdout)
    assert "expected Z = 12, and found 36" in failed.stdout


@pytest.mark.parametrize("text", ["=1+1", "+A1", "-1+1", "@SUM(A1)", " =1", "\tx", "\r=1", "-"])
def test_a_formula_becomes_text(text):
    assert as_text(text).startswith("'")


def test_numbers_and_plain_text_are_left_alone():
    plain = ["-1", "-0.5", "-1e-05", "+3", "1.2e+851", "a=b", "x - 1", ""]
    assert list(map(as_text, plain)) == plain
    assert as_text("a;=1+1") == "a;'=1+1"


def test_the_table(folder):
    text = (
        "name: '=1+1, \"é\"'\nparams: {w: 1}\nstate: {variables: ['x in [0, 1]']}\nweight: exp(w)\nsweep: {w: [-2.5]}"
    )
    folder.write("@a.yaml", text)
    (row,) = folder.run().rows
    with open(folder.out / "results.csv", encoding="utf-8", newline="") as stream:
        (cells,) = csv.DictReader(stream)
    assert (cells["spec"], cells["name"], cells["param.w"]) == ("'@a.yaml", '\'=1+1, "é"', "-2.5")
    assert float(cells["log_z"]) == row.log_z == pytest.approx(-1.80685282)
    assert (folder.out / cells["file"]).is_file()


@pytest.mark.parametrize("values", [["1"], ["0", "1e-300"], ["-5", "1e+200"], ["a", "b", "{'file': 'a/long/name'}"]])
@pytest.mark.parametrize("log_z", [0.0, -1e6])
def test_points_stay_inside_the_axes(values, log_z):
    ends = {"log_z": Estimate(log_z, log_z - 0.01, log_z + 0.01)}
    rows = [Row("s", {"k": str(k), "v": v}, ("v", "k"), 1, "ok", quantities=ends) for v in values for k in ["a", "b"]]
    (plot,) = sweep_plots(rows)
    points = [point for series in plot.series for point in series.points]
    assert len(points) == len(rows)
    assert all(LEFT < p.x < RIGHT and TOP < p.high < p.y < p.low < BOTTOM for p in points)
    assert 2 <= len(plot.y_ticks) <= 7


def test_the_report_in_a_browser(folder):
    folder.sampled(values=[0.5, 10.0, 0.25])
    folder.colorings("<i>.yaml", f"name: '{MARKUP}'\ndescription: '{MARKUP}'\nsweep: {{q: [1, 3]}}")
    folder.write("bad.yaml", f"problem: '{MARKUP}'")
    batch = folder.run(seed=1)
    seen = in_browser(
        folder.out,
        """{
          details: all(".run").map(opened), up: sorted(4), down: sorted(4), sweep: sorted(1),
          attached: all(".details").every((row) => row.previousSibling.matches(".run")),
          captions: all("figcaption").map((e) => e.textContent),
          points: all("figure").map((e) => ["circle", ".interval"].map((kind) => e.querySelectorAll(kind).length)),
          foreign: all("img, .injected, [src], [href], td i").length,
          found: filtered("SAMPLED 0.25"),
          failures: (filtered(""), page.getElementById("failures").click(), column(0)),
        }""",
    )
    ascending = [f"{log_z:.4f}" for log_z in sorted(row.log_z for row in batch.rows if row.log_z)]
    assert seen["up"] == ["\u2212∞", *ascending, ""]
    assert seen["down"] == [*reversed(ascending), "\u2212∞", ""]
    assert seen["sweep"] == ["fugacity=0.25", "fugacity=0.5", "fugacity=10.0", "q=1", "q=3", ""]
    assert (seen["foreign"], seen["attached"], seen["points"]) == (0, True, [[1, 0], [3, 3]])
    assert seen["captions"][0] == f"<i>.yaml {MARKUP}"
    assert seen["details"][1].count(MARKUP) == 2
    assert MARKUP in seen["details"][2][0]
    sampled = seen["details"][3]
    assert sampled[sampled.index("Checks") - 1] == f"{batch.rows[3].log_z:.4f}"  # the stages add up to ln Z
    assert "passed" in sampled
    assert (seen["found"], seen["failures"]) == (["sampled.yaml"], ["bad.yaml"])


def test_a_report_of_a_thousand_runs(folder):
    folder.sampled(values=[1.0])
    batch = folder.run(seed=1)
    rows = tuple(replace(batch.rows[0], params={"fugacity": str(k)}, seconds=k * 7 % 1000) for k in range(1000))
    (folder.out / "report.html").write_text("".join(report_pieces(replace(batch, rows=rows))), encoding="utf-8")
    script = "[sorted(8), (page.getElementById('more').click(), column(8)), all('*').length]"
    first, seconds, elements = in_browser(folder.out, script)
    assert (first, seconds) == (seconds[:200], [f"{k}.00" for k in range(1000)])
    assert elements < 20_000  # stages and checks are built only when they are opened
