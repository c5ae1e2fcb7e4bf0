"""Each format, and each way of saving a CSV file, gives the values that were measured or names the cause."""

import re

import h5py
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.io import savemat

from cds_gym.ngnle.recordings import array_files
from cds_gym.ngnle.recordings.column import as_number
from cds_gym.ngnle.recordings.frames import load_frames
from cds_gym.ngnle.recordings.recording import Recording

ROWS = 5400
RNG = np.random.default_rng(0)
RATE = np.repeat([1000, 12.5], ROWS // 2)
SENT = RNG.integers(4, size=ROWS)
REAL = (2 * SENT - 3 + 0.3 * RNG.standard_normal(ROWS)).round(3)
COMPLEX = REAL + 1j * REAL[::-1]
VECTOR = np.stack([REAL, REAL[::-1]], axis=1)
NAMES = np.array(["Busy", "défaut", "None", "warm up"])


def table(header="rate,situation,observed", situation=SENT, observed=REAL, rate=RATE):
    rows = (f"{r:g},{s},{o}" for r, s, o in zip(rate, situation, observed, strict=True))
    return "\n".join([header, *rows, ""])


CLEAN = table()


def with_row(number, row, text=CLEAN):
    lines = text.split("\n")
    lines[number - 1] = row
    return "\n".join(lines)


def german(text):
    return text.replace(",", ";").replace(".", ",")


def read(path, **fields):
    return load_frames((Recording(path, **fields),))


def assert_measured(rows, observed=REAL):
    assert np.array_equal(np.array(rows.rates)[rows.rate_index], RATE)
    assert np.array_equal(rows.sent, SENT)
    assert np.array_equal(rows.received, observed.astype("F" if observed.dtype.kind == "c" else "f"))


def assert_refused(path, cause, **fields):
    with pytest.raises(ValueError, match=cause) as refusal:
        read(path, **fields)
    assert str(refusal.value).startswith(f"{path}: ") and "\n" not in str(refusal.value)


@pytest.fixture
def save(tmp_path):
    def write(text, encoding="utf-8"):
        path = tmp_path / "mesures d'été 1.CSV"
        path.write_bytes(text.encode(encoding))
        return path

    return write


SAME = {
    "clean": CLEAN,
    "semicolons and decimal commas": german(CLEAN),
    "quoted decimal commas": re.sub(r"[^;\n]+", r'"\g<0>"', german(CLEAN)).replace(";", ","),
    "BOM": "\ufeff" + CLEAN,
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "letter case": table(" RATE, Situation ,OBSERVED"),
    "blank rows": "\n" + CLEAN.replace("\n", "\n\n  \n,,\n", 1500) + "\n\n",
    "title": 'Rate situation observed\nRate,Gb/s\n"Run 4, lab B"\n\n' + CLEAN,
    "all of those": "\ufeff" + german("Title\n\n" + CLEAN.upper()).replace("\n", "\r\n"),
    "tabs, and names with spaces": table("rate (Hz),true situation,received value").replace(",", "\t"),
    "tabs": CLEAN.replace(",", "\t"),
    "savetxt": "# " + CLEAN.replace(",", "  "),
    "trailing separators": CLEAN.replace("\n", ",\n"),
    "pandas' index": "".join(f"{i or ''},{line}\n" for i, line in enumerate(CLEAN.splitlines())),
    "typographic minus": CLEAN.replace("-", "−"),
    "names": table("rate_gbps,True situation,Observed (V)", NAMES[SENT]),
    "names that look imaginary": table(situation=np.array(list("hijk"))[SENT]),
    "labels from 1, spelt two ways": table(situation=[f"{s + 1:.{i % 2}f}" for i, s in enumerate(SENT)]),
    "levels": table(situation=np.array([-10, -2, 3, 10])[SENT]),
}


@pytest.mark.parametrize("form", SAME)
def test_ordinary_forms_give_the_measured_values(save, form):
    assert_measured(read(save(SAME[form])))


@pytest.mark.parametrize("form", ["{0}{1:+}j", "({0}{1:+}j)", "{0}{1:+}i", "{0} + {1}i"])
@pytest.mark.parametrize("locale", [str, german])
def test_complex_text(save, form, locale):
    text = table(observed=[form.format(z.real, z.imag) for z in COMPLEX])
    assert_measured(read(save(locale(text))), COMPLEX)


@given(st.complex_numbers(allow_nan=False, allow_infinity=False))
def test_any_number_that_python_writes_is_read_back(value):
    assert as_number(str(value), ".") == as_number(str(value).replace(".", ","), ",") == value


def test_several_columns_are_a_vector_in_the_order_of_their_names(save):
    text = table("rate,situation,observed_2,observed_1", observed=[f"{b},{a}" for a, b in VECTOR])
    assert_measured(read(save(text)), VECTOR)


def test_named_columns_leave_the_others_out(save):
    path = save(table("Baud,tx,Q,note,I", observed=[f"{q},fine,{i}" for i, q in VECTOR]))
    assert_measured(read(path, rate="baud", situation="tx", observed=["I", "Q"]), VECTOR)
    assert_refused(path, "no column is named 'X'", rate="baud", situation="tx", observed=["I", "X"])
    assert_refused(path, "'tx' is used twice", rate="baud", situation="tx", observed="tx")


def test_a_mark_that_could_separate_thousands_is_not_guessed(save):
    observed = abs(REAL) + 1
    path = save(german(table(observed=[f"{o:.3f}" for o in observed], rate=RATE * 2)))
    assert_refused(path, "row 2: the ',' in .* could mark decimals or thousands")
    assert np.allclose(read(path, decimal=",").received, observed)


WRONG = {
    "row 4002, column 'observed': the value is missing": with_row(4002, "12.5,1,"),
    "row 4005, column 'observed': the value is missing": "Title\n\n" + with_row(4002, "\n12.5,1"),
    "row 7, column 'observed': the value is missing": with_row(7, "1000,1,NaN"),
    "row 7, column 'situation': the value is missing": with_row(7, "1000,,0.5"),
    "row 8, column 'situation': the value is missing": with_row(8, "1000,NA,0.5"),
    "row 7, column 'rate': the value is missing": with_row(7, ",1,0.5"),
    "row 7, column 'rate': '0.0' is not a positive": with_row(7, "0,1,0.5"),
    "row 7, column 'rate': 'rate' is not a number": with_row(7, "rate,situation,observed"),
    "row 7, column 'observed': 'inf' is too large": with_row(7, "1000,1,inf"),
    "row 7, column 'observed': '#DIV/0!' is not a number": with_row(7, "1000,1,#DIV/0!"),
    r"row 7, column 'observed': '\(0.5\)' is not a number": with_row(7, "1000,1,(0.5)"),
    "row 7, column 'observed': '1.234' .* decimal mark here is ','": with_row(
        7, "1000;1;1.234", german(CLEAN)
    ),
    "row 7, column 'rate': '1.000' .* decimal mark here is ','": with_row(7, "1.000;1;0,5", german(CLEAN)),
    "row 2: it has more values": with_row(2, "12,5,1,0,5"),
    "row 2002: it has more values": with_row(2002, "1000,1,0,5"),
    "line 7, saw 5": with_row(7, "12,5,1,0,5"),
    "row 7, column 'True situation': 'bussy' needs 6 rows": with_row(7, "1000,bussy,0.5", SAME["names"]),
    "row 70, .* 'busy' differs from 'Busy' only in letter case": with_row(70, "1000,busy,1", SAME["names"]),
    "unknown column 'time'": table("rate,situation,observed,time"),
    "no column is named 'situation' among 'rate', 'sitation'": "\n" + table("rate,sitation,observed"),
    r"no column is named 'rate' \('\[0\]' could be it": CLEAN.partition("\n")[2],
    "several columns could be 'observed'": table("rate,situation,observed,Observed"),
    "several columns could be 'situation'": table("rate,situation,observed,label"),
    "5,400 distinct rates, and the limit is 512": table(rate=np.arange(ROWS) + 1),
    "'baud' could be it": table("baud,situation,observed"),
    "'0' is the situation in every row": table(situation=0 * SENT),
    "too few rows at rate 12.5: it has 1,300 and needs 2,688": "\n".join(CLEAN.split("\n")[:4001]),
    "it has 2,700, of which 0 lie in unbroken frames": table(rate=1 + np.arange(ROWS) % 2),
    "situation 1 is absent from the train split": table(situation=np.arange(ROWS) // 1350 % 2),
    "no rows of measurements": "rate,situation,observed\n",
    "it is empty": "",
}


@pytest.mark.parametrize("cause", WRONG)
def test_errors_name_the_file_row_and_cause(save, cause):
    assert_refused(save(WRONG[cause]), cause)


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_other_encodings_are_named(save, encoding):
    assert_refused(save(SAME["names"], encoding), "not UTF-8")


def save_v73(path, variables):
    """The layout that MATLAB's `save -v7.3` uses: HDF5 behind a text header, with every array transposed."""

    def add(group, name, value):
        if isinstance(value, dict):
            struct = group.create_group(name)
            for field in value.items():
                add(struct, *field)
            return struct
        kind, array = "double", np.asarray(value)
        if array.dtype.kind == "O":
            cells = {text: add(group.file.require_group("#refs#"), text, [text]).ref for text in set(array)}
            kind, array = "cell", np.array([cells[text] for text in array], h5py.ref_dtype)
        elif array.dtype.kind == "U":
            kind, array = "char", np.strings.ljust(array, array.itemsize // 4).view("u4").astype("u2")
        elif array.dtype.kind == "c":
            array = array.view([("real", "f8"), ("imag", "f8")])
        dataset = group.create_dataset(name, data=array.reshape(len(value), -1).T)
        dataset.attrs["MATLAB_class"] = np.bytes_(kind)
        return dataset

    with h5py.File(path, "w", userblock_size=512) as file:
        for variable in variables.items():
            add(file, *variable)
    with path.open("r+b") as file:
        file.write(b"MATLAB 7.3 MAT-file".ljust(124) + b"\x00\x02IM")


WRITERS = {
    "a.npz": lambda path, variables: np.savez(path, **variables),
    "v5.mat": savemat,
    "v73.mat": save_v73,
}


def save_variables(folder, name, **changes):
    WRITERS[name](folder / name, {"Rate": RATE, "situation": SENT, "observed": REAL} | changes)
    return folder / name


@pytest.mark.parametrize("name", WRITERS)
@pytest.mark.parametrize(
    ("situation", "stored", "observed"),
    [
        (SENT, REAL, REAL),
        (SENT + 1.0, COMPLEX, COMPLEX),
        (NAMES[SENT], VECTOR, VECTOR),
        (SENT, VECTOR.T, VECTOR),
    ],
)
def test_array_files_give_the_measured_values(tmp_path, name, situation, stored, observed):
    assert_measured(read(save_variables(tmp_path, name, situation=situation, observed=stored)), observed)


@pytest.mark.parametrize("name", ["v5.mat", "v73.mat"])
def test_a_matlab_struct_with_a_cell_array_of_names(tmp_path, name):
    fields = {"rate": RATE, "situation": NAMES[SENT].astype(object), "observed": REAL}
    WRITERS[name](tmp_path / name, {"run": fields})
    assert_measured(read(tmp_path / name))


@pytest.mark.parametrize("name", WRITERS)
def test_array_files_name_the_cause_too(tmp_path, name):
    hole = np.where(np.arange(ROWS) == 4000, np.nan, 1)
    for cause, changes in {
        "row 4001, column 'observed': the value is missing": {"observed": REAL * hole},
        "row 4001, column 'situation': the value is missing": {"situation": SENT * hole},
        "'situation' has 5,399 rows, and 'Rate' 5,400": {"situation": SENT[1:]},
        "up to 16 real numbers, not 18": {"observed": np.tile(COMPLEX, (9, 1))},
    }.items():
        assert_refused(save_variables(tmp_path, name, **changes), cause)
    path = save_variables(tmp_path, name)
    for size in (path.stat().st_size // 2, 0):
        path.write_bytes(path.read_bytes()[:size])
        assert_refused(path, "cannot be read as")


@pytest.mark.parametrize("name", WRITERS)
def test_other_variables_are_left_alone(tmp_path, name):
    others = {
        "fs": [2e9],
        "values": [-3.0, -1, 1, 3],
        "labels": NAMES,
        "time": np.arange(ROWS),
        "taps": np.ones((3, 5)),
        "lab": ["B2"],
    }
    others["bench"] = {"label": ["run 4"], "rate": [1.0]}
    assert_measured(read(save_variables(tmp_path, name, **others)))


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("value_sent", SENT + 0.3 * REAL[::-1]),
        ("received label", SENT),
        ("observed_2", SENT),
        ("observed_2", 5 - 2 * SENT + 1e-9 * REAL),
        ("value (V)", np.roll(SENT, 1)),
    ],
)
def test_a_copy_of_the_label_is_refused_by_its_name_or_its_values(tmp_path, name, values):
    path = save_variables(tmp_path, "a.npz", **{name: values})
    assert_refused(path, f"{re.escape(name)}' looks like a copy of the situation")
    assert_measured(read(path, observed="observed"))


def test_an_offset_that_would_swallow_the_signal_is_taken_off(save):
    assert np.corrcoef(read(save(table(observed=REAL + 1e9))).received, REAL)[0, 1] > 0.999999


def test_pickled_arrays_are_not_loaded(tmp_path):
    path = save_variables(tmp_path, "a.npz", situation=NAMES[SENT].astype(object))
    assert_refused(path, "no column is named 'situation' .*objects cannot be read")


def test_a_file_that_unpacks_past_the_limit_is_refused(tmp_path, monkeypatch):
    np.savez_compressed(path := tmp_path / "a.npz", rate=RATE, situation=SENT, observed=REAL)
    monkeypatch.setattr(array_files, "MAX_BYTES", 2 * path.stat().st_size)
    assert_refused(path, "the limit is")


def test_absent_files_and_other_formats(tmp_path):
    with pytest.raises(FileNotFoundError, match=r"absent\.csv"):
        read(tmp_path / "absent.csv")
    (tmp_path / "a.xlsx").touch()
    assert_refused(tmp_path / "a.xlsx", r"must end in one of \.csv")
