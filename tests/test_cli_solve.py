import gzip
import json
import pickle
from pathlib import Path

import h5py
import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from regressions import planted
from scipy import io, sparse

import theory as th
from theory.cli.main import main
from theory.io.dataset import read_problem
from theory.io.files import write_vector

A, Y, _ = planted(4, 6, 0.5)
SMALL = [[1.5, -2], [3, 4.25], [5.5, 6]]


@pytest.fixture(autouse=True)
def _in_a_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    np.save("A.npy", A)
    np.save("y.npy", Y)
    np.save("three.npy", [1, 2, 3])


def theory(line, status=0):
    result = CliRunner().invoke(main, line.split())
    assert result.exit_code == status, result.output or result.exception
    return result


def read(sources, **flags):
    tables = read_problem(dict(zip("Ay", sources, strict=True)), **flags)
    return [table.values for table in tables.values()]


def save_hdf5_mat(path, values):
    with h5py.File(path, "w", userblock_size=512) as file:
        if sparse.issparse(values):
            group = file.create_group("v")
            group.update(data=values.data, ir=values.indices, jc=values.indptr)
            group.attrs["MATLAB_sparse"] = values.shape[0]
        else:
            file["v"] = values.T
        file["v"].attrs["MATLAB_class"] = np.bytes_("double")
    with open(path, "r+b") as file:
        file.write(b"MATLAB 7.3 MAT-file".ljust(124) + b"\0\2IM")


def frame(values):
    return pd.DataFrame(values).add_prefix("V")


def as_r_does(path, values, **how):
    frame(values).rename(index=lambda i: str(i + 1)).to_csv(path, quoting=2, **how)


WRITERS = {
    "numpy.npy": np.save,
    "numpy.npz": np.savez,
    "sparse.npz": lambda path, v: sparse.save_npz(path, sparse.csr_array(v)),
    "old.mat": lambda path, v: io.savemat(path, {"v": v}),
    "sparse.mat": lambda path, v: io.savemat(path, {"v": sparse.csc_array(v)}),
    "new.mat": save_hdf5_mat,
    "new-sparse.mat": lambda path, v: save_hdf5_mat(path, sparse.csc_array(v)),
    "dense.mtx": io.mmwrite,
    "sparse.mtx": lambda path, v: io.mmwrite(path, sparse.coo_array(v)),
    "numpy.txt": lambda path, v: np.savetxt(path, v, header="made by hand"),
    "matlab.txt": lambda path, v: np.savetxt(path, v, "%26.17e", ""),
    "pandas.csv": lambda path, v: pd.DataFrame(v).to_csv(path),
    "names.csv": lambda path, v: frame(v).to_csv(path, index=False),
    "r.csv": as_r_does,
    "r.txt": lambda path, v: as_r_does(path, v, sep=" ", index_label=False),
    "excel.csv": lambda path, v: frame(v).to_csv(
        path, sep=";", decimal=",", index=False, encoding="utf-8-sig"
    ),
    **{
        f"packed.csv.{kind}": lambda path, v: frame(v).to_csv(path)
        for kind in ("gz", "bz2", "xz", "zip")
    },
    "excel.txt": lambda path, v: frame(v).to_csv(
        path, sep="\t", index=False, encoding="utf-16", lineterminator="\r\n"
    ),
}


@pytest.mark.parametrize("y", [Y[:, None], Y[None]], ids=["column", "row"])
@pytest.mark.parametrize("name", WRITERS)
def test_every_format_gives_the_same_numbers(name, y):
    WRITERS[name](f"A-{name}", A)
    WRITERS[name](f"y-{name}", y)
    matrix, vector = read([f"A-{name}", f"y-{name}"])
    assert np.array_equal(matrix @ np.eye(6), A)
    assert np.array_equal(vector, Y)


@pytest.mark.parametrize(
    "text",
    [
        "Run 7\n\na,b\n1.5,-2\n\n3,4.25\n5.5,6\n,\n",
        "sep=;\n1,5;-2\n3;4,25\n5,5;6",
        "1.5, \N{MINUS SIGN}2,\n3, 4.25,\n5.5, 6,\n",
        '"1.5","-2"\r"3","4.25"\r"5.5","6"\r',
        "name,a,b\nann,1.5,-2\nbob,3,4.25\ncy,5.5,6\n",
        "Run 7\n0,1\n1.5,-2\n,\n3,4.25\n5.5,6\n",
        'ID,"dose,\nmg",b\n,mg,mg\n7,1.5,-2\n9,3,4.25\n8,5.5,6\n',
        "id;0;1\nann;1.5;-2\nbob;3;4.25\ncy;5.5;6\n",
        "a|b\n1,5|-2\n3|4,25\n5,5|6\n",
        "0,1\n1.5,-2\n3,4.25\n5.5,6\n",
    ],
)
def test_text_as_people_save_it(text):
    Path("A.csv").write_bytes(text.encode())
    assert read(["A.csv", "three.npy"])[0].tolist() == SMALL


def test_labels_that_could_be_data_are_asked_about():
    pd.DataFrame(A).to_csv("A.csv", index=False)
    pd.Series(Y).to_csv("y.csv", index=False)
    assert "say --header" in theory("solve A.csv y.csv", status=2).output
    told = theory("solve A.csv y.csv --header --json")
    assert json.loads(told.stdout)["x"] == th.solve(A, Y, "abs(x)").x.tolist()
    assert "A.csv: took line 1 for labels" in told.stderr
    pd.DataFrame(A).to_csv("A.csv", header=False)
    assert "say --index" in theory("solve A.csv y.npy", status=2).output
    assert read(["A.csv", "y.npy"], index=True)[0].shape == (4, 6)
    assert read(["A.csv", "y.npy"], index=False)[0].shape == (4, 7)


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("A.csv", b"1,2\n3\n5,6\n", "line 2 has 1 cell(s), but line 1 has 2"),
        ("A.csv", b"# note\na,b\n1,2\n\n3,4,5\n5,6\n", "line 5 has 3 cell(s), but line 3 has 2"),
        ("A.csv", b",a\nx,1\ny,2\nTotal,3\n", "a row of totals"),
        ("A.mat", b"# Created by Octave\n# name: A\n# type: scalar\n1\n", "save -v7"),
        ("A.csv", b"", "is empty"),
        ("A.csv", b"\n \n", "is empty"),
        ("A.csv", b"dose\n1,5\n2,25\n7,5\n", "commas may be decimal"),
        ("A.csv", b"a,b\n", "has no numbers"),
        ("A.csv", b"1,2\n3,oops\n5,6\n", "line 2, column 2: 'oops'"),
        ("A.csv", b"NA,NA\n1,2\n3,4\n5,6\n", "line 1, column 1: 'NA'"),
        ("A.csv", b"1,2,3\n4,,6\n7,8,9\n", "line 2, column 2: the cell is empty"),
        ("A.txt", b"1\t2\n3\t1,234\n5\t6\n", "thousands"),
        ("A.csv", b"1,2\n3,4\n", "three.npy has 3 entries, but A.csv has 2 rows"),
        ("A.ods", b"PK\3\4\x14\0\0\0", "is not text"),
        ("A.xlsx", b"damaged", "cannot read"),
        ("A.csv.gz", gzip.compress(b"1\n2\n3\n", mtime=0)[:-4], "cannot read"),
        ("A.csv", b"1,2\n3,4_5\n5,6\n", "'4_5' is not"),
        ("A.npy", pickle.dumps(SMALL), "cannot read"),
        ("A.npz", b"damaged", "cannot read"),
        ("A.mat", b"damaged", "cannot read"),
        ("A.mtx", b"damaged", "cannot read"),
    ],
)
def test_a_bad_file_is_named_with_the_place(name, content, message):
    Path(name).write_bytes(content)
    output = theory(f"solve {name} three.npy", status=2).output
    assert name in output and message in output


@pytest.mark.parametrize(
    ("text", "flags", "expected"),
    [
        ("sample,a\n101,7\n350,8\n103,9", {"index": True}, [[7], [8], [9]]),
        ("time,a\n0.5,7\n1.5,8\n2.5,9", {"index": True}, [[7], [8], [9]]),
        ("index,a\n4,7\n5,8\n6,9", {"index": False}, [[4, 7], [5, 8], [6, 9]]),
        ('"4",7\n"5",8\n"6",9', {"index": False}, [[4, 7], [5, 8], [6, 9]]),
        ("ill,a\nTrue,7\nFALSE,8\ntrue,9", {"index": False}, [[1, 7], [0, 8], [1, 9]]),
        ("ill,old\nTrue,False\nFalse,True\nTrue,True", {}, [[1, 0], [0, 1], [1, 1]]),
        ("400.5,402.5\n1.5,-2\n3,4.25\n5.5,6", {"header": True}, SMALL),
        ("Spectra\n400,5;402,5\n1,5;-2\n3;4,25\n5,5;6", {"header": True}, SMALL),
        (
            "Spectra, run seven, again\n\n400.5;402.5\n1.5;-2\n3;4.25\n5.5;6",
            {"header": True},
            SMALL,
        ),
        ("age,2020\n1.5,-2\n3,4.25\n5.5,6", {"header": True}, SMALL),
        ("a,b\n1.5,-2\n3,4.25\n5.5,6", {"header": True}, SMALL),
        ("9,9,9\n9,1.5,-2\n9,3,4.25\n9,5.5,6", {"header": True, "index": True}, SMALL),
    ],
)
def test_a_flag_decides(text, flags, expected):
    Path("A.csv").write_text(text)
    assert read(["A.csv", "three.npy"], **flags)[0].tolist() == expected


@pytest.mark.parametrize(
    ("text", "flag", "message"),
    [
        ("1,2\n3,4\n5,6", "--header", "A.csv has 2 rows"),
        ("0,1\n1,2\n3,4\n5,6", "--no-header", "A.csv has 4 rows"),
        ("a,b\n1,2\n3,4\n5,6", "--no-header", "'b' is not a number"),
        ("ann,2\nbob,4\ncy,6", "--no-index", "line 1, column 1: 'ann'"),
        ("2\n4\n6", "--index", "no numbers are left"),
        ("sample,a\n101,7\n102,8\n103,9", "", "say --index"),
    ],
)
def test_a_flag_is_not_overruled_to_make_the_files_fit(text, flag, message):
    Path("A.csv").write_text(text)
    assert message in theory(f"solve A.csv three.npy {flag}", status=2).output


@pytest.mark.parametrize(
    "y",
    [
        "4\n5\n6",
        '"x"\n"7" 4\n"3" 5\n"9" 6',
        "y\n4\n5\n6",
        "2020\n4\n5\n6",
        "id,2020\n7,4\n3,5\n9,6",
        "7,4\n3,5\n9,6",
    ],
)
def test_a_vector_may_share_the_labels_that_a_flag_announces(y):
    Path("A.csv").write_text("sample,400.5,402.5\n7,1.5,-2\n3,3,4.25\n9,5.5,6")
    Path("y.csv").write_text(y)
    matrix, vector = read_problem({"A": "A.csv", "y": "y.csv"}, header=True, index=True).values()
    assert matrix.values.tolist() == SMALL and vector.values.tolist() == [4, 5, 6]
    assert matrix.names == ["400.5", "402.5"] and matrix.labels == ["7", "3", "9"]


def test_commas_in_a_vector():
    def y(text):
        Path("y.csv").write_text(text)
        return read(["small.npy", "y.csv"])[1].tolist()

    np.save("small.npy", SMALL)
    assert y("weight, kg\n7,5\n-2\n3,25") == [7.5, -2, 3.25]
    assert y(",0\n0,5\n1,2\n2,25") == [5, 2, 25]
    for text in "0,5\n1,2\n2,25", '"1,200"\n"3,400"\n"5,600"':
        with pytest.raises(th.InputError):
            y(text)


def test_labels_are_never_paired_against_their_order():
    table = pd.DataFrame(A, ["ann", "bob", "José", "dee"], list("uvwxyz"))
    y, x = pd.Series(Y, table.index), pd.Series(th.solve(A, Y, "abs(x)").x, table.columns)
    table.to_csv("A.csv")
    y.rename(str.upper).to_csv("y.csv")
    for vector in x, x.to_frame().T:
        vector.to_csv("x.csv")
        theory("check A.csv y.csv x.csv")
    for vector in x[::-1], x[::-1].to_frame().T:
        vector.to_csv("x.csv")
        assert "'z' in one and 'u' in" in theory("check A.csv y.csv x.csv", 2).output
    y[::-1].to_csv("y.csv")
    assert "'dee' in one and 'ann' in" in theory("solve A.csv y.csv", 2).output
    pd.Series(Y).to_csv("y.csv")
    assert "paired by position" in theory("solve A.csv y.csv").stderr
    pd.DataFrame(A, [0, 2, 1, 3]).to_csv("A.csv")
    assert "number 2 is '1' in one" in theory("solve A.csv y.csv", 2).output


def save_market(kind, entry):
    sizes = "3 1\n1\n2\n" if "array" in kind else "3 1 1\n3 1 "
    text = f"%%MatrixMarket matrix {kind} general\n% 2D data\n{sizes}{entry}\n"
    Path("A.mtx").write_text(text, newline="\r\n")
    Path("A.mtx.gz").write_bytes(gzip.compress(text.encode()))


@pytest.mark.parametrize("name", ["A.mtx", "A.mtx.gz"])
@pytest.mark.parametrize("layout", ["array", "coordinate"])
def test_a_matrix_market_number_is_read_whole(layout, name):
    for entry in "1.5D+02", "1.5d2", "15E1":
        save_market(f"{layout} real", entry)
        assert read([name, "three.npy"])[0].max() == 150
    for field, entry in ("real", "1,5"), ("real", "1.5 7"), ("real", "1.5+2"), ("integer", "1.5"):
        save_market(f"{layout} {field}", entry)
        assert f"{entry}' is not one {field}" in theory(f"solve {name} three.npy", 2).output


def test_a_second_array_is_not_dropped():
    with open("A.npy", "ab") as file:
        np.save(file, A)
    assert "after its first array" in theory("solve A.npy y.npy", 2).output


def test_every_bit_of_a_table_is_kept():
    values = np.random.default_rng(0).integers(0, 0x7FF << 52, (3, 500)).view(float)
    for style in "%s", "%.17g", "%.25e":
        np.savetxt("A.csv", values, style, ",")
        assert np.array_equal(read(["A.csv", "three.npy"])[0], values)


def test_nothing_is_unpickled():
    class Trace:
        def __reduce__(self):
            return Path.touch, (Path("unpickled"),)

    np.save("A.npy", np.array([Trace()]))
    np.savez("A.npz", A=np.array([Trace()]))
    for name in "A.npy", "A.npz":
        theory(f"solve {name} y.npy", status=2)
    assert not Path("unpickled").exists()


def test_variables_of_one_file():
    io.savemat("all.mat", {"A": A, "b": Y})
    assert "all.mat:NAME with one of its own (A, b)" in theory("solve all.mat all.mat", 2).output
    x = json.loads(theory("solve all.mat all.mat:b --json").stdout)["x"]
    assert x == pytest.approx(th.solve(A, Y, "abs(x)").x)
    assert "would overwrite" in theory("solve all.mat:A y.npy --out all.mat", 2).output
    assert "missing.csv" in theory("solve missing.csv y.npy", 2).output


@given(
    arrays(float, 4, elements=st.floats(allow_nan=False, allow_infinity=False)),
    st.sampled_from(["csv", "npy", "npz", "mat", "mtx"]),
)
def test_a_vector_is_saved_to_the_last_bit(x, suffix):
    write_vector(Path(f"v.{suffix}"), x)
    assert np.array_equal(read(["A.npy", f"v.{suffix}"])[1], x)


def test_solve_then_check():
    theory("solve A.npy y.npy --gamma 0.08 --out x.csv --plot x.png")
    assert np.array_equal(np.loadtxt("x.csv"), th.solve(A, Y, "abs(x)", 0.08).x)
    check = "check A.npy y.npy x.csv"
    assert json.loads(theory(f"{check} --gamma 0.08 --json --digits 30").stdout)["optimal"]
    assert "scikit-learn" in theory(f"{check} --gamma 0.02 --plot check.png", status=1).output
    theory(f"{check} --gamma 0.02 --convention sklearn")
    assert "y.npy has 4 entries, but A.npy has 6" in theory("check A.npy y.npy y.npy", 2).output


def test_a_nonconvex_penalty_with_parameters():
    problem = "--penalty log(abs(x)+c*lam) --set c=2 --gamma 0.01"
    assert "give a value for lam" in theory(f"solve A.npy y.npy {problem}", 2).output
    theory(f"solve A.npy y.npy {problem} --lam 0.1 --out x.npy")
    assert "stationary only" in theory(f"check A.npy y.npy x.npy {problem} --lam 0.1").output


def test_an_uncertified_answer_is_not_saved():
    theory("solve A.npy y.npy --penalty x**4 --tol 1e-300 --out x.csv", status=1)
    assert not Path("x.csv").exists()
