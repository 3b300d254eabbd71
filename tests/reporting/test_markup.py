import csv
from pathlib import Path

from hypothesis import given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from fedloom.reporting.markup import Table, latex_text, to_latex, to_markdown, write_csv


def test_formulas_stay_text_and_numbers_stay_numbers():
    cells = ["=1+1", "+1", "-x", "@SUM(A1)", "\t=1", "a=b", -1.5, None]
    write_csv(Path("t.csv"), ["=name", "b"], [{"=name": cell} for cell in cells])
    with Path("t.csv").open(newline="") as file:
        written = [row[0] for row in csv.reader(file)]
    assert written == ["'=name", "'=1+1", "'+1", "'-x", "'@SUM(A1)", "'\t=1", "a=b", "-1.5", ""]


def test_latex():
    assert latex_text(r"5% $a_b$ & \x|<") == r"5\% \$a\_b\$ \& \textbackslash{}x\textbar{}\textless{}"
    lines = to_latex(Table("T", ["Run", "Mean"], [["a_b", "1 ± 2"]])).splitlines()
    assert (lines[1], lines[5]) == (r"\begin{tabular}{lr}", r"a\_b & 1 $\pm$ 2 \\")


@settings(derandomize=True, deadline=None, max_examples=150, database=None)
@given(st.text(r"ab1 \|*_`<>[]()!#&;$%~=-+." + "\n", min_size=1).filter(str.strip))
def test_markdown_shows_the_text_that_went_in(text):
    source = to_markdown(Table(text, ["Run"], [[text]], note=text))
    tokens = MarkdownIt().enable(["table", "strikethrough"]).parse(source)
    inline = [[(part.type, part.content) for part in token.children] for token in tokens if token.children]
    plain = [("text", " ".join(text.split()))]
    assert inline == [plain, plain, [("text", "Run")], plain]
