"""Text in any encoding is read as it was written, or refused with the key that mends it."""

import pandas as pd
import polars as pl
import pyreadstat
import pytest
from helpers import cohort_of, command, frame, load_refusal, shared, table_spec

import clinfw
from clinfw.core.reading.encodings import decode_each
from clinfw.core.reading.reader import read_table

RUSSIAN = frame(60).with_columns(pl.col("sex").replace({"F": "жен", "M": "муж"}))
OTHERS = [
    *(("cp1251", words) for words in (["муж", "жен"], ["М", "Ж"], ["да", "нет"])),  # noqa: RUF001
    *((encoding, ["男", "女"]) for encoding in ("gbk", "big5", "shift_jis", "euc_jp")),
    *((encoding, ["männlich", "weiblich"]) for encoding in ("mac_roman", "cp850")),
    ("euc_kr", ["남", "여"]),
    ("cp1250", ["mężczyzna", "kobieta"]),
    ("cp1253", ["άνδρας", "γυναίκα"]),
    ("cp1254", ["kadın", "erkek"]),  # noqa: RUF001
    ("cp1255", ["זכר", "נקבה"]),
    ("cp1256", ["ذكر", "أنثى"]),
]
WESTERN = "Größe|décédé à 50 °C|créée|não|ação|años|¿sí?|è|på ö|µg/dL|kg/m²|mm³|3×4|l’œil|« été »|5–10|±2|€|nº 1"  # noqa: RUF001


def write(path, words, encoding):
    path.write_bytes("\n".join(["id,word", *(f"{row},{word}" for row, word in enumerate(words))]).encode(encoding))
    return path


@pytest.mark.parametrize(("encoding", "words"), OTHERS)
def test_another_encoding_is_asked_for_and_then_read(tmp_path, encoding, words):
    path = write(tmp_path / "t.csv", words, encoding)
    with pytest.raises(clinfw.InputError, match="`encoding`"):
        read_table(path, "id")
    assert read_table(path, "id", encoding=encoding).frame["word"].to_list() == words


def test_western_text_needs_no_key(tmp_path):
    words = WESTERN.split("|")
    assert read_table(write(tmp_path / "t.csv", words, "cp1252"), "id").frame["word"].to_list() == words


def test_utf_8_with_a_stray_byte_is_not_taken_for_windows_1252(tmp_path):
    (tmp_path / "t.csv").write_bytes("id,word\n1,décédé\n".encode() + "2,décédé\n".encode("cp1252"))
    with pytest.raises(clinfw.InputError, match="Ã©"):
        read_table(tmp_path / "t.csv", "id")


@pytest.mark.parametrize("saved_as", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_file_saved_again_as_unicode_is_read_as_that(tmp_path, saved_as):
    path = write(tmp_path / "t.csv", ["муж"], saved_as)
    assert read_table(path, "id", encoding="cp1251").frame["word"].to_list() == ["муж"]


@pytest.mark.parametrize(("encoding", "message"), [("ascii", "or in its `encoding`"), ("zlib", "is not one"), ("", "")])
def test_an_encoding_that_cannot_be_right_is_refused(tmp_path, encoding, message):
    with pytest.raises(clinfw.InputError, match=f"{message}.*" + "cp1251" * (encoding != "ascii")):
        read_table(write(tmp_path / "t.csv", ["муж"], "cp1251"), "id", encoding=encoding)


@pytest.mark.parametrize("name", ["t.xpt", "t.dta"])
def test_a_statistical_file_that_states_no_encoding(tmp_path, name):
    def written(text, encoding):
        table = pd.DataFrame({"sex": ["###", "abc"]})
        if name == "t.xpt":
            pyreadstat.write_xport(table, path, file_format_version=5)
        else:
            table.to_stata(path, version=114, write_index=False)
        path.write_bytes(path.read_bytes().replace(b"###", text.encode(encoding)))
        return path

    path = tmp_path / name
    assert read_table(written("née", "cp1252"), "sex").frame["sex"].to_list() == ["née", "abc"]
    with pytest.raises(clinfw.InputError, match="`encoding`"):
        read_table(written("муж", "cp1251"), "sex")
    assert read_table(path, "sex", encoding="Windows-1251").frame["sex"].to_list() == ["муж", "abc"]


@pytest.mark.parametrize("version", [114, 117, 118])
@pytest.mark.parametrize("encoding", [None, "cp1252"])
def test_a_last_letter_is_not_taken_for_a_cut_character(tmp_path, version, encoding):
    table = pd.DataFrame({"text": ["trait1", "traite", "trait2"]}).assign(label=lambda t: t["text"].astype("category"))
    table.to_stata(path := tmp_path / "t.dta", version=version, write_index=False)
    path.write_bytes(path.read_bytes().replace(b"trait1", b"trait\xe9").replace(b"trait2", b"trait\xe8"))
    read = read_table(path, "text", encoding=encoding).frame
    assert read["text"].to_list() == read["label"].to_list() == ["traité", "traite", "traitè"]


def test_a_character_that_the_fields_width_has_cut_is_dropped():
    assert decode_each(["муж".encode(), "жен".encode()[:-1]], "t.sav", "UTF-8", None) == ["муж", "же"]


def test_a_stated_encoding_stands_unless_it_garbles_the_text():
    assert decode_each(["männlich".encode("cp1252")], "t.sav", "WINDOWS-1252", "cp1251") == ["männlich"]
    assert decode_each(["муж".encode("cp1251")], "t.sav", "WINDOWS-1252", "cp1251") == ["муж"]
    assert decode_each(["муж".encode("cp1251")], "t.sav", "WINDOWS-1251", None) == ["муж"]


def test_spss_headings_cells_and_labels_in_unicode(tmp_path):
    table = pd.DataFrame({"пол": ["муж", "жен"], "Größe": [1.0, 2.0]})
    pyreadstat.write_sav(table, tmp_path / "t.sav", variable_value_labels={"Größe": {1: "groß", 2: "小"}})
    read = read_table(tmp_path / "t.sav", "пол").frame
    assert read.to_dict(as_series=False) == {"пол": ["муж", "жен"], "Größe": ["groß", "小"]}


def test_iso_2022_is_not_taken_for_utf_8(tmp_path):
    path = write(tmp_path / "t.csv", ["男", "女"], "iso2022_jp")
    assert read_table(path, "id", encoding="iso-2022-jp").frame["word"].to_list() == ["男", "女"]


def test_the_shared_transport_file_has_two_sexes():
    with pytest.raises(clinfw.InputError, match="`encoding`"):
        read_table(path := shared("cases/formats/cp1251.xpt"), "")
    assert {"муж", "жен"} in [set(column) for column in read_table(path, "", encoding="cp1251").frame]


def test_each_file_of_a_spec_has_its_own_encoding(tmp_path):
    (tmp_path / "a.csv").write_bytes(RUSSIAN[:30].write_csv().encode("cp1251"))
    (tmp_path / "b.csv").write_bytes(RUSSIAN[30:].write_csv().encode("koi8_r"))
    (tmp_path / "c.csv").write_bytes(RUSSIAN.select("id", again="sex").write_csv().encode("cp866"))
    dataset = {"path": tmp_path / "a.csv", "encoding": "cp1251", "stack": {"path": tmp_path / "b.csv"}}
    assert "b.csv is not" in load_refusal(table_spec(dataset))
    dataset["stack"]["encoding"], dataset["join"] = "koi8-r", {"path": tmp_path / "c.csv", "encoding": "cp866"}
    assert cohort_of(table_spec(dataset)).features.levels == dict.fromkeys(("sex", "again"), ("жен", "муж"))


def test_the_encoding_goes_from_init_to_the_saved_model(tmp_path):
    for encoding in ("cp1251", "utf-8", "koi8-r"):
        (tmp_path / f"{encoding}.csv").write_bytes(RUSSIAN.write_csv().encode(encoding))
    options = "--outcome status --event dead --encoding cp1251".split()
    assert command("init", "cp1251.csv", *options, cwd=tmp_path).returncode == 0
    with (tmp_path / "spec.toml").open("a") as spec:
        spec.write('\n[[models]]\nuse = "logistic"\n')
    clinfw.run(tmp_path / "spec.toml", tmp_path / "run", quick=True)
    expected = clinfw.predict(tmp_path / "run", RUSSIAN).table
    for name, encoding in [("cp1251", None), ("utf-8", None), ("koi8-r", "koi8-r")]:
        assert clinfw.predict(tmp_path / "run", tmp_path / f"{name}.csv", encoding=encoding).table.equals(expected)
