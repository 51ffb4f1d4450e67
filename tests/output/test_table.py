from markdown_it import MarkdownIt

from mlbcli.output.table import Table, to_csv, to_latex, to_markdown


def test_text_stays_text_in_markdown():
    label = "<b>a|*b*[c](d)"
    html = (
        MarkdownIt().enable("table").render(to_markdown(Table("", ["Class", "AP"], [[label, "1"]])))
    )
    assert ">&lt;b&gt;a|*b*[c](d)</td>" in html


def test_text_stays_text_in_latex():
    latex = to_latex([Table("", ["Class", "AP"], [[r"\input{x}_50%&", "1"]])])
    assert r"\textbackslash{}input\{x\}\_50\%\& & 1 \\" in latex


def test_text_stays_text_in_a_spreadsheet():
    assert to_csv([["=1+1", "@x", "a,b", -1.5]]) == "'=1+1,'@x,\"a,b\",-1.5\n"
