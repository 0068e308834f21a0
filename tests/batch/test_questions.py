"""Questions in a batch's files, and averages over disorder."""

import csv
import json
import math
import shlex
import statistics

import jsonschema
import pytest
from scipy.stats import t

from tallywalk import SpecError
from tallywalk.batch.report import repeat_command
from tallywalk.compiler.spec import schema_text

FIELD = """
    params: {beta: 1, sample: 0, h: "normal(0, 1, seed=sample)"}
    state: {variables: "s in [-1, 1]"}
    weight: exp(beta * h * s)
    observables: {"<m>": s, m: s}
    derived: {chi: variance(m)}
    probabilities: {up: s == 1}
    sweep: {beta: [1, 2], sample: range(5)}
"""


def table(path):
    return list(csv.DictReader(path.read_text(encoding="utf-8").splitlines()))


def test_every_question_is_stored_and_shown(folder):
    folder.write("field.yaml", FIELD.replace("sweep: {beta: [1, 2], sample: range(5)}", ""))
    folder.run(seed=1, marginals=True, by="<m>", given=["s != 0", "beta > 0"])
    (path,), (row,) = (folder.out / "runs").iterdir(), table(folder.out / "results.csv")
    jsonschema.validate(record := json.loads(path.read_text()), json.loads(schema_text("result")))
    result, page = record["result"], (folder.out / "report.html").read_text(encoding="utf-8")
    up = math.exp(float(row["log_p.up"]))
    assert result["marginals"] == {"s": [[None, [[-1, pytest.approx(1 - up)], [1, pytest.approx(up)]]]]}
    assert [level["value"] for level in result["by"]] == [-1, 1]
    assert float(row["derived.chi"]) == float(row["derived_high.chi"]) == pytest.approx(4 * up * (1 - up))
    assert all(words in page for words in ("ln P(up)", "Law of s", "ln Z where", "chi")) and "<m>" not in page
    assert shlex.split(repeat_command(record))[-7:] == [
        "--marginals",
        "--by",
        "<m>",
        "--given",
        "s != 0",
        "--given",
        "beta > 0",
    ]
    assert folder.run(seed=1, marginals=True, by="<m>", given=["s != 0", "beta > 0"]).ran == 0


def test_averages_have_students_interval(folder):
    folder.write("field.yaml", FIELD)
    batch = folder.run(seed=1, average="sample")
    for beta, row in zip("12", table(folder.out / "averages.csv"), strict=True):
        log_zs = [own.log_z for own in batch.rows if own.params["beta"] == beta]
        half_width = t.ppf(0.975, 4) * statistics.stdev(log_zs) / math.sqrt(5)
        assert (row["param.beta"], row["runs"]) == (beta, "5") and "log_p.up" in row
        assert float(row["log_z_high"]) == pytest.approx(statistics.mean(log_zs) + half_width)
    assert "Averages over sample" in (folder.out / "report.html").read_text(encoding="utf-8")
    assert folder.run(seed=1).ran == 0 and table(folder.out / "averages.csv") == []


def test_no_average_leaves_out_a_run_that_has_no_answer(folder):
    folder.write("field.yaml", FIELD.replace("exp(beta * h * s)", "1 / (sample - 3) ** 2"))
    assert {(row.status, len(row.quantities)) for row in folder.run(average="sample").averages} == {("inconclusive", 0)}
    with pytest.raises(SpecError, match="no spec sweeps"):
        folder.run(average="seed")
