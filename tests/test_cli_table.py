"""One table that holds features and response, and the options of a regression."""

import gzip
import json
import shlex
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn import linear_model, svm

import theory as th
from theory.cli.main import main
from theory.io import files
from theory.io.dataset import read_problem

RNG = np.random.default_rng(0)
A = RNG.normal(size=(40, 3)).round(6)
Y = (3 + A @ [1, -2, 0] + RNG.normal(size=40)).round(6)
W, COUNTS = RNG.uniform(0.5, 4, 40).round(6), RNG.poisson(np.exp(A[:, 0]))
NAMES = ["age, years", "% fat", "=größe"]
TABLE = pd.DataFrame(A, columns=NAMES).assign(Outcome=Y)
SICK = np.where(Y > 3, "very ill", "well")


@pytest.fixture(autouse=True)
def _in_a_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    np.save("A.npy", A)
    TABLE.to_csv("data.csv", index=False)


def theory(line, status=0):
    result = CliRunner().invoke(main, shlex.split(line))
    assert result.exit_code == status, result.output or result.exception
    return result


def fitted(line):
    return json.loads(theory(f"solve {line} --json").stdout)


def read(source, target, **flags):
    tables = read_problem({"A": source}, {"y": target}, **flags)
    return tables["A"], tables["y"].values


@pytest.mark.parametrize("index", [False, True])
@pytest.mark.parametrize("y", [Y, SICK], ids=["numbers", "labels"])
@pytest.mark.parametrize("place", [0, 2, 3])
@pytest.mark.parametrize("suffix", ["csv", "xlsx", "csv.gz"])
def test_the_target_is_taken_from_any_place(suffix, place, y, index):
    table = pd.DataFrame(A, columns=["a", "b", "c"])
    table.insert(place, "Outcome", y)
    (table.to_excel if suffix == "xlsx" else table.to_csv)(f"t.{suffix}", index=index)
    matrix, vector = read(f"t.{suffix}", "OUTCOME")
    assert np.array_equal(matrix.values, A) and matrix.names == ["a", "b", "c"]
    assert np.array_equal(vector, y)


@pytest.mark.parametrize(
    ("text", "target", "flags"),
    [
        ("M,1.5,2\nB,3,4\nM,5,6", "1", {}),
        ("ann,1.5,M,2\nbob,3,B,4\ncy,5,M,6", "3", {}),
        ("400.5,402.5,y\n1.5,2,M\n3,4,B\n5,6,M", "y", {}),
        ("2,1,0\nM,1.5,2\nB,3,4\nM,5,6", "2", {"header": True}),
        ("y,Y,z\n1.5,M,2\n3,B,4\n5,M,6", "Y", {}),
        ('"a" "b" "y"\n"1" 1.5 2 "M"\n"2" 3 4 "B"\n"3" 5 6 "M"', "y", {}),
        ("Trial 7\n\nid;a;b;y\n7;1,5;2; M\n7;3;4;B\n9;5;6;M", "y", {}),
    ],
)
def test_a_target_as_people_save_it(text, target, flags):
    Path("t.csv").write_text(text)
    matrix, vector = read("t.csv", target, **flags)
    assert matrix.values.tolist() == [[1.5, 2], [3, 4], [5, 6]] and vector.tolist() == list("MBM")


@pytest.mark.parametrize(
    ("text", "target", "message"),
    [
        ("a,sex,y\n1,f,2\n3,m,4\n5,f,7", "y", "column 2 (sex): 'f'"),
        ("sex,a,y\nf,1,2\nm,3,4\nf,5,7", "y", "column 1 (sex): 'f'"),
        ('"sex","a","y"\n"f",1,2\n"m",3,4\n"f",5,7', "y", "column 1 (sex): 'f'"),
        ("a,y\n1.5,u\n3,v\n5,w", "y", "two labels, but has 3"),
        ("a,y\n1.5,u\n3,v\n5,u", "y", "--loss must be logistic or"),
        ("a,y\n1.5,u\n3,NA\n5,u", "y", "line 3, column 2 (y): 'NA'"),
        ("a,y\n1.5,2\n3,4", "z", "no column 'z' among a, y"),
        ("a,y\n1.5,2\n3,4", "2", "no column '2'"),
        ("y,a,y\n1.5,2,3\n3,4,5", "Y", "2 columns called 'Y'"),
        ("1.5,2\n3,4", "0", "no column '0' among 1, 2"),
        ("0,1,2\n1.5,2,3\n3,4,5", "2", "say --header"),
        ("0,1,2\n1.5,2,3\n3,4,5", "3", "--no-header"),
        ("y\n1.5\n2", "y", "no numbers are left"),
        ("a,b,y\n1.5,2,3\n3,4,5", "y --weights Y", "the same column"),
    ],
)
def test_a_table_that_cannot_be_fitted_is_refused(text, target, message):
    Path("t.csv").write_text(text)
    assert message in theory(f"solve t.csv --target {target} --gamma 1", 2).output


def test_a_row_that_looks_like_a_comment_is_reported():
    Path("t.csv").write_text("id,a,y\nann,1.5,2\n#12,3,4\ncy,5,7")
    assert "line 3 on for comments" in theory("solve t.csv --target y --gamma 1").stderr


def test_the_target_of_an_array_is_a_number():
    np.save("t.npy", TABLE)
    sparse.save_npz("t.npz", sparse.coo_array(TABLE.to_numpy()))
    for source in "t.npy", "t.npz":
        matrix, vector = read(source, "4")
        assert np.array_equal(matrix.values @ np.eye(3), A) and np.array_equal(vector, Y)


@pytest.mark.parametrize("index", [False, True])
@pytest.mark.parametrize("header", [False, True])
@pytest.mark.parametrize("name", [None, "state"])
def test_a_file_of_class_labels(name, header, index):
    pd.Series(SICK, name=name).to_csv("y.csv", header=header, index=index)
    assert np.array_equal(read_problem({"A": "A.npy", "y": "y.csv"})["y"].values, SICK)


def test_a_sheet_or_a_member_is_not_guessed():
    with pd.ExcelWriter("t.xlsx") as book:
        TABLE.to_excel(book, sheet_name="one", index=False, startrow=2, startcol=2)
        (-TABLE).to_excel(book, sheet_name="two", index=False)
        pd.DataFrame().to_excel(book, sheet_name="blank")
    with zipfile.ZipFile("t.zip", "w") as archive:
        archive.writestr("one", TABLE.to_csv())
        archive.writestr("two", (-TABLE).to_csv())
        archive.writestr("__MACOSX/._one", "\0")
    for file in "t.xlsx", "t.zip":
        assert "its own (one, two)" in theory(f"solve {file} --target outcome", 2).output
        assert np.array_equal(read(f"{file}:one", "outcome")[0].values, A)
        assert np.array_equal(read(f"{file}:two", "outcome")[1], -Y)


@pytest.mark.parametrize("suffix", ["csv.gz", "csv.bz2", "csv.xz", "csv.zip", "xlsx"])
def test_the_expanded_size_is_limited(suffix, monkeypatch):
    (TABLE.to_excel if suffix == "xlsx" else TABLE.to_csv)(f"t.{suffix}")
    monkeypatch.setattr(files, "MOST_EXPANDED", 1000)
    assert "expands to over" in theory(f"solve t.{suffix} --target outcome", 2).output


def test_every_part_of_a_gzip_file_is_read():
    Path("t.gz").write_bytes(gzip.compress(b"a,y\n1.5,2\n") + gzip.compress(b"3,4\n"))
    assert read("t.gz", "y")[1].tolist() == [2, 4]


@pytest.mark.parametrize("suffix", ["csv", "tsv", "txt", "npy", "npz", "mat", "mtx"])
def test_check_reads_what_solve_wrote(suffix):
    problem = "--target outcome --loss huber --gamma 1"
    theory(f"solve data.csv {problem} --intercept --out x.{suffix}")
    theory(f"check data.csv x.{suffix} {problem} --intercept --header")
    theory(f"check data.csv x.{suffix} {problem} --intercept --set delta=0.5", 1)
    assert "say --intercept" in theory(f"check data.csv x.{suffix} {problem}", 2).output


def test_names_are_shown_and_saved():
    problem = "data.csv --target outcome --intercept --gamma 1"
    fit = th.solve(A, Y, "l1", 1, intercept=True)
    assert f"x[% fat] = {fit.x[1]:.10g}" in theory(f"solve {problem}").stdout
    assert fitted(f"{problem} --out x.csv")["features"] == NAMES
    saved = pd.read_csv("x.csv", index_col=0)["x"]
    assert list(saved.index) == [*NAMES[:2], "'=größe", "(Intercept)"]
    assert_allclose(saved, [*fit.x, fit.intercept])


def test_the_intercept_of_another_program():
    fit = linear_model.Lasso(0.1, tol=1e-14).fit(A, Y)
    check = "check data.csv x.csv --target outcome --convention sklearn --gamma 0.1"
    np.savetxt("x.csv", fit.coef_)
    assert f"{fit.intercept_:.3f}"[:-1] in theory(check, 1).stdout
    theory(f"{check} --intercept")
    for shift in 0, 1:
        pd.Series([fit.intercept_ + shift, *fit.coef_], ["const", *NAMES]).to_csv(
            "x.csv", quoting=2
        )
        theory(f"{check} --intercept", status=shift)


def test_parameters_reach_their_formula():
    problem = "data.csv --target outcome --gamma 2 --loss huber"
    loss = th.Loss("huber", delta=2)
    found = fitted(f"{problem} --penalty elastic_net --set delta=2 --set a=3")["x"]
    assert_allclose(found, th.solve(A, Y, th.Penalty("elastic_net", a=3), 2, loss=loss).x)
    problem += " --penalty huber"
    assert "loss.delta or penalty.delta" in theory(f"solve {problem} --set delta=2", 2).output
    found = fitted(f"{problem} --set loss.delta=2 --set penalty.delta=0.1")["x"]
    assert_allclose(found, th.solve(A, Y, th.Penalty("huber", delta=0.1), 2, loss=loss).x)
    for name in "q", "loss.q", "prior.delta":
        assert "no parameter" in theory(f"solve {problem} --set {name}=2", 2).output


PEERS = {
    "square": (Y, "", linear_model.Lasso(0.2, tol=1e-12)),
    "quantile": (Y, "--set q=0.3", linear_model.QuantileRegressor(quantile=0.3, alpha=0.2)),
    "poisson": (COUNTS, "--penalty ridge", linear_model.PoissonRegressor(alpha=0.2, tol=1e-10)),
    "logistic": (SICK, "--penalty ridge", linear_model.LogisticRegression(C=0.2, tol=1e-10)),
    "hinge": (SICK, "--penalty ridge", svm.SVC(C=0.2, kernel="linear", tol=1e-10)),
    "squared_hinge": (SICK, "--penalty ridge", svm.LinearSVC(C=0.2, fit_intercept=False, tol=1e-9)),
}


@pytest.mark.parametrize("weights", ["", "w", "w.txt"])
@pytest.mark.parametrize("loss", PEERS)
def test_the_sklearn_convention_gives_its_fit(loss, weights):
    y, more, peer = PEERS[loss]
    TABLE.assign(Outcome=y, **({"w": W} if weights == "w" else {})).to_csv("t.csv")
    np.savetxt("w.txt", W)
    more += " --intercept" * (loss != "squared_hinge") + f" --weights {weights}" * bool(weights)
    found = fitted(f"t.csv --target outcome --loss {loss} --convention sklearn --gamma 0.2 {more}")
    peer.fit(A, y, sample_weight=W if weights else None)
    expected = np.append(peer.coef_, peer.intercept_)
    assert_allclose([*found["x"], found["intercept"]], expected, atol=1e-4)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("--target outcome --loss huber --convention sklearn --gamma 1", "has no meaning"),
        ("--target outcome --loss absolute --convention no-half --gamma 1", "has no meaning"),
        ("--target outcome --loss hinge --convention sklearn", "must be positive"),
        ("--target outcome --weights A.npy --out A.npy", "would overwrite"),
        ("A.npy --target outcome", "give a file for each of A;"),
        ("", "give a file for each of A, y;"),
    ],
)
def test_options_that_do_not_go_together(line, message):
    assert message in theory(f"solve data.csv {line}", 2).output
