"""Answers as HTML, for notebooks: the same words as at the command line, and the picture."""

from base64 import b64encode
from html import escape
from itertools import groupby

from tallywalk.result import Result
from tallywalk.wording import describe

TEXT_STYLE = "margin:0.2em 0;padding:0;background:none;font-family:inherit;white-space:pre-wrap"
TABLE_STYLE = "margin:0.2em 0;padding:0;background:none;white-space:pre;overflow:auto;max-height:24em"


def result_html(result: Result) -> str:
    return answer_html(describe(result), result if result.curve or result.by or len(result.stages) > 1 else None)


def answer_html(text: str, drawn: object = None) -> str:
    """`text` with its first line and any verdict in bold, and below it the plot of `drawn`."""
    parts = []
    for number, (indented, group) in enumerate(groupby(text.split("\n"), lambda line: line.startswith("  "))):
        lines = [escape(line) for line in group]
        for at, line in enumerate(lines):
            if (number, at) == (0, 0) or line.startswith("Verdict:"):
                lines[at] = f"<strong>{line}</strong>"
        body = "\n".join(lines).strip("\n")
        parts.append(f'<pre style="{TABLE_STYLE if indented else TEXT_STYLE}">{body}</pre>')
    if drawn is not None:
        from tallywalk.analysis.plots import picture

        source = f"data:image/png;base64,{b64encode(picture(drawn, 'png')).decode()}"
        parts.append(f'<img src="{source}" alt="A plot of this answer" style="max-width:min(100%,52em)">')
    return f'<div class="tex2jax_ignore mathjax_ignore">{"".join(parts)}</div>'
