import pytest
from hypothesis import given, settings, strategies as st

import layerline
from layerline_plugins.readers import AudioReader, ScalarReader, read_rows

ROWS = [{"path": "a b.wav", "text": "oui, café"}, {"path": "c.wav", "text": "non"}]
TABLES = {
    "clean.csv": 'path,text\na b.wav,"oui, café"\nc.wav,non\n',
    "windows.CSV": '\ufeffpath,text\r\na b.wav,"oui, café"\r\nc.wav,non',
    "semicolons.csv": "path;text\na b.wav;oui, café\nc.wav;non\n",
    "declared.csv": "sep=;\npath;text\na b.wav;oui, café\nc.wav;non\n",
    "tabs.csv": "path\ttext\na b.wav\toui, café\nc.wav\tnon\n",
    "spaces.csv": 'path, text\xa0\n\xa0a b.wav , "oui, café"\nc.wav, non \n',
    "empty rows.csv": '\n,\npath,text,\n\na b.wav,"oui, café",\n,,\nc.wav,non,\n\n',
    "title.csv": 'My recordings\n\npath,text\na b.wav,"oui, café"\nc.wav,non\n',
    "padded title.csv": 'My recordings,\npath,text\na b.wav,"oui, café"\nc.wav,non\n',
    "joined.csv": 'path,text\na b.wav,"oui, café"\n\ufeffpath,text\nc.wav,non\n',
    "clean.tsv": "path\ttext\na b.wav\toui, café\nc.wav\tnon\n",
    "quoted.tsv": '"path"\t"text"\n"a b.wav"\t"oui, café"\nc.wav\tnon\n',
    "rows.jsonl": '\ufeff{"path": "a b.wav", "text": "oui, café"}\r\n\r\n{"text": "non", "path": "c.wav"}',
}


def written(folder, name, text):
    (folder / name).write_bytes(text.encode() if isinstance(text, str) else text)
    return folder / name


@pytest.mark.parametrize("name", TABLES)
@pytest.mark.parametrize("columns", [(), ("text",)])
def test_tables_as_people_save_them(tmp_path, name, columns):
    assert [dict(row) for row in read_rows(written(tmp_path, name, TABLES[name]), columns)] == ROWS


def test_known_columns_find_the_header_under_a_title_as_wide_as_it(tmp_path):
    (row,) = read_rows(written(tmp_path, "a.csv", "Recordings, March\nPath,TEXT\na.wav,yes\n"), ["text"])
    assert (row["path"], row["text"], row.line) == ("a.wav", "yes", 3)


def test_lines_count_those_inside_a_cell(tmp_path):
    assert [row.line for row in read_rows(written(tmp_path, "a.csv", 'a,b\n1,"x\ny"\n\n2,z\n'))] == [2, 5]


def test_a_bare_quote_in_tsv_swallows_nothing(tmp_path):
    rows = read_rows(written(tmp_path, "a.tsv", 'id\ttext\n1\t"he said\n2\tso"\n'))
    assert [row["text"] for row in rows] == ['"he said', 'so"']


def test_semicolons_settle_the_decimal_comma(tmp_path):
    (row,) = read_rows(written(tmp_path, "a.csv", "x;y\n1,250;2.500\n"))
    assert ScalarReader("x")(row) == {"x": 1.25}
    with pytest.raises(layerline.Error, match="2500 or 2,500"):
        ScalarReader("y")(row)


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("a.csv", "a,b\n1,2\n1,oui, non\n3,4\n", ":3: .*3 cells.*quotes"),
        ("a.csv", "a,b\n1,oui, non\n2,si, no\n3,ja, nein\n", ":2: .*3 cells.*quotes"),
        ("a.csv", 'a,b\n1,"open\n2,x\n', ":2: .*quoted cell"),
        ("a.csv", "a,a\n1,2\n", ":1: .*two columns called 'a'"),
        ("a.csv", "a,b\n1,café\n".encode("cp1252"), ":2: .*UTF-8"),
        ("a.tsv", "a\tb\n1\t2\n".encode("utf-16"), "UTF-8"),
        ("a.tsv", 'a\tb\n1\t"x\ny"\n', ":3: .*line break"),
        ("a.jsonl", '{"a": 1}\n{"a": \n', ":2: .*not JSON"),
        ("a.jsonl", "[1]\n", ":1: .*one JSON object"),
        ("a.xlsx", "", "save it as CSV"),
        ("a.lst", "a a.wav 1 x\nb b.wav hello world\n", ":2: .*duration 'hello' is not a number"),
        ("a.lst", "a a.wav\n", ":1: .*no duration"),
        ("a.lst", "a;a.wav;1;x y\n", ":1: .*semicolons"),
    ],
)
def test_faults_give_line_and_cause(tmp_path, name, text, message):
    with pytest.raises(layerline.Error, match=message):
        read_rows(written(tmp_path, name, text))


@pytest.mark.parametrize(
    "text",
    [
        "a é 1/x.wav 1.5 one 2\nb y.flac 20\n",
        "\ufeffa\té 1/x.wav\t1.5\tone 2\r\n\r\nb\ty.flac\t20\t",
        "  a   é 1/x.wav\xa01.5  one\t2 \n\nb y.flac 2e1 \n",
        'id path duration transcript\na "é 1/x.wav" 1,5 one 2\n# a remark\nb y.flac 20\n',
        "a e\u0301 1\\x.wav 1.5 one 2\nb y.flac 20\n",
    ],
)
def test_lists_as_people_save_them(tmp_path, text):
    (tmp_path / "é 1").mkdir()
    (tmp_path / "é 1" / "x.wav").touch()
    rows = read_rows(written(tmp_path, "a.lst", text))
    found = [(row["id"], AudioReader("audio").path(row), row["duration"], row["text"]) for row in rows]
    assert found == [("a", tmp_path / "é 1" / "x.wav", 1.5, "one 2"), ("b", tmp_path / "y.flac", 20, "")]


def test_a_transcript_may_look_like_a_path(tmp_path):
    (row,) = read_rows(written(tmp_path, "a.lst", "a x.wav 10 open y.wav 3 times\n"))
    assert (row["audio"], row["text"]) == ("x.wav", "open y.wav 3 times")


def test_audio_is_also_sought_in_the_working_folder(tmp_path, monkeypatch):
    (tmp_path / "lists").mkdir()
    (tmp_path / "x.wav").touch()
    monkeypatch.chdir(tmp_path)
    (row,) = read_rows(written(tmp_path / "lists", "a.lst", "a x.wav 1\n"))
    assert AudioReader("audio").path(row).exists()


@settings(derandomize=True, max_examples=300, deadline=None, database=None)
@given(st.text('ab1.,;\t"\n\r {}[]:#\xa0', max_size=40), st.sampled_from(["csv", "tsv", "jsonl", "lst"]))
def test_any_text_gives_rows_or_an_error_with_its_line(tmp_path_factory, text, suffix):
    path = written(tmp_path_factory.getbasetemp(), f"any.{suffix}", text)
    try:
        assert all(row.line >= 1 and len(dict(row)) == len(row) for row in read_rows(path))
    except layerline.Error as error:
        assert str(error).removeprefix(f"{path}:")[0].isdigit()
