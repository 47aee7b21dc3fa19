import gzip

import pandas as pd
import pytest

from fewdims.io import ReadOptions, read_corpus, read_word_list

TEXTS = ['She said "go", twice; then left', "", "第二篇，很短", "NA", "Two\nlines of text here", "1984"]
FRAME = pd.DataFrame({"id": [f"00{n}" for n in range(6)], "kind": list("ababab"), "body": TEXTS})
WRITERS = {
    "a.csv": lambda path: FRAME.to_csv(path, index=False, encoding="utf-8-sig", lineterminator="\r\n"),
    "b.csv": lambda path: FRAME.to_csv(path, index=False, sep=";"),
    "a.tsv.gz": lambda path: FRAME.to_csv(path, index=False, sep="\t"),
    "a.jsonl": lambda path: FRAME.to_json(path, orient="records", lines=True),
    "a.parquet": FRAME.to_parquet,
    "a.xlsx": lambda path: FRAME.to_excel(path, index=False),
}


def write(path, text, encoding="utf-8"):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(text.encode(encoding))
    return path


@pytest.mark.parametrize("text", [(), "body"])
@pytest.mark.parametrize("name", WRITERS)
def test_a_column_of_any_table(tmp_path, name, text):
    WRITERS[name](tmp_path / name)
    corpus = read_corpus(tmp_path / name, text=text)
    assert (corpus.texts, corpus.columns) == (TEXTS, ("body",))
    assert corpus.rows.row_names.tolist() == FRAME["id"].tolist()
    assert corpus.rows.labels.tolist() == FRAME["kind"].tolist()


def test_joined_columns_and_chosen_classes(tmp_path):
    FRAME.to_csv(tmp_path / "a.csv", index=False)
    corpus = read_corpus(tmp_path / "a.csv", ReadOptions(label="kind", classes="b"), text=["id", "body"])
    assert corpus.texts == ["001", "003\nNA", "005\n1984"]


@pytest.mark.parametrize("texts", [["well, yes", "no, never", "so, so"], ["sold 3", "sold 4", "ate 5"]])
def test_one_column_needs_no_quotes(tmp_path, texts):
    assert read_corpus(write(tmp_path / "a.csv", "\n".join(["Review", *texts])), text="review").texts == texts


@pytest.mark.parametrize(
    "content",
    [
        "```csv\nid,text\na,one two\nb,three four\n```\n",
        "| id | text |\n|---|:--|\n| a | one two |\n| b | three four |\n",
        "id,text\n(code),(free text)\na,one two\nb,three four\n",
    ],
)
def test_fences_rules_and_units_are_no_documents(save, content):
    assert read_corpus(save(content)).texts == ["one two", "three four"]


def test_lines_stay_whole_and_in_place(tmp_path):
    path = write(tmp_path / "a.txt", '\ufeff"One", two\tthree\r\n\r\nfour\u2028five, six\r\n\r\n')
    corpus = read_corpus(path, ReadOptions(label=write(tmp_path / "labels.txt", "x\ny\nx\n")))
    assert corpus.texts == ['"One", two\tthree', "", "four\u2028five, six"]
    assert (corpus.rows.row_names.tolist(), corpus.rows.labels.tolist()) == (["1", "2", "3"], ["x", "y", "x"])


def test_a_folder(tmp_path):
    files = {"b/10.txt": "ten", "b/2.TXT": "two\nlines", "a/deep/7": "seven", "a/none.md": ""}
    for name, text in (files | {".git/HEAD": "no", "a/.hidden": "no", "report.html": "no"}).items():
        write(tmp_path / name, text)
    (tmp_path / "b/11.txt.gz").write_bytes(gzip.compress(b"eleven"))
    corpus = read_corpus(tmp_path)
    assert corpus.texts == ["seven", "", "two\nlines", "ten", "eleven"]
    assert corpus.rows.row_names[0] == "a/deep/7"
    assert corpus.rows.labels.tolist() == list("aabbb")
    assert corpus.rows.notes == ("Left out 1 other file: 'report.html'.",)
    assert read_corpus(tmp_path, ReadOptions(label="folder", classes="a")).texts == ["seven", ""]
    with pytest.raises(ValueError, match="no column 'kind'"):
        read_corpus(tmp_path, ReadOptions(label="kind"))


def test_another_encoding_is_asked_for_by_file(tmp_path):
    write(tmp_path / "news.txt", "高考志愿", "gbk")
    with pytest.raises(ValueError, match=r"news\.txt is not UTF-8.*encoding="):
        read_corpus(tmp_path)
    assert read_corpus(tmp_path, ReadOptions(encoding="gbk")).texts == ["高考志愿"]


def test_usual_columns_are_taken_where_they_are(tmp_path):
    table = write(tmp_path / "a.txt", "title\tnote\nshort\ta far longer remark\n")
    assert read_corpus(table, usual=["title"]).texts == ["short"]
    assert read_corpus(write(tmp_path / "b.txt", "a title\nmore\n"), usual=["title"]).texts == [
        "a title",
        "more",
    ]


@pytest.mark.parametrize(
    ("content", "text", "message"),
    [
        ("question,answer\nwhy is it so,because it is\n", (), "'question', 'answer'.*text="),
        ("a,b\n1,2\n3,4\n", (), "no column of sentences"),
        ("body,n\nsome words,1\n", "boddy", "Did you mean 'body'"),
        ("The first of the documents\nThe second of them\n", (), "header=False"),
        ("ham,Ok then\nspam,Win a prize\nham,See you there\n", (), "header=False"),
        ("body,n\n,1\n ,2\n", "body", "holds no text"),
    ],
)
def test_doubt_gets_a_message(tmp_path, content, text, message):
    with pytest.raises(ValueError, match=message):
        read_corpus(write(tmp_path / "a.csv", content), text=text)


def test_word_lists_as_people_keep_them(tmp_path):
    path = write(
        tmp_path / "words.txt", "\ufeff# mine\r\nNew York \n\n云计算 5 n\n降维\t3\nfoo, bar\nWindows 95\nC#"
    )
    assert read_word_list(path) == ["New York", "云计算", "降维", "foo", "bar", "Windows 95", "C#"]


@pytest.mark.parametrize("n_lines", [30, 3000, 30_000])
def test_the_lines_of_a_long_first_document_are_no_table(save, n_lines):
    texts = ["The table:\n" + "1\t2\t3\n" * n_lines, *["one, two\nthree"] * 5]
    assert read_corpus(save(FRAME.assign(body=texts).to_csv(index=False))).texts == list(
        map(str.strip, texts)
    )
