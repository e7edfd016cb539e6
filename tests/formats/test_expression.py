"""Expression matrices, as .h5ad files and as tables with a row for each gene."""

from pathlib import Path

import dask
import fsspec
import h5py
import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from scipy import sparse

import dfs
from dfs.cli import cli
from dfs.data.dataset import roles_of

from tests.shared import real

CELLS = Path(__file__).parents[1] / "reference/h5ad/cells.h5ad"
GENES = ["CD79A", "CD3E", "TBCE", "TBCE-1", "NKG7", "ACTB"]

pytestmark = pytest.mark.filterwarnings("ignore:.* rows have no label")


@pytest.fixture
def twin():
    frame = pd.read_csv(CELLS.with_suffix(".csv"))
    y = frame.pop("kind")
    return frame.set_axis(GENES, axis=1), y


@pytest.mark.parametrize("cells", [60, 10**6])
@pytest.mark.parametrize("layer", ["X", "by_gene", "dense"])
def test_every_kind_of_matrix(layer, cells, twin):
    X, y = twin
    with dask.config.set({"dfs.block-cells": cells}):
        data = dfs.read(CELLS, target="cell_type", layer=layer)
        pd.testing.assert_frame_equal(dfs.score(data), dfs.score(X, y))
        some = dfs.read(CELLS, layer=layer, columns=["ACTB", "CD79A"], filters=[("batch", "==", 2)])
        assert np.asarray(some).tolist() == X[["ACTB", "CD79A"]][1::3].to_numpy().tolist()
    assert bool(roles_of(data).features.sparsity) == (layer != "dense")


def test_the_cells_and_the_raw_matrix(twin, cluster):
    with dask.config.set(scheduler=cluster):
        frame = dfs.read(CELLS, layer="raw", keep=["batch", "donor", "obs:CD3E"], target="cell_type").to_pandas()
    assert list(frame) == ["obs_names", "batch", "donor", "obs:CD3E", "CD79A", "CD3E", "cell_type"]
    assert frame.iloc[1, :3].tolist() == ["cell1", 2, "donor 1"]
    assert frame.isna().sum()[["batch", "donor", "cell_type"]].tolist() == [30, 1, 3]
    assert frame["CD3E"].tolist() == (2 * twin[0]["CD3E"]).tolist()
    with pytest.raises(ValueError, match="no matrix 'counts'.*'by_gene', 'dense', 'raw'"):
        dfs.read(CELLS, layer="counts")


def test_the_old_layout_has_bare_codes(twin, tmp_path):
    X, y = twin
    matrix = sparse.csc_array(X.to_numpy(np.float32))
    codes, levels = pd.factorize(y)
    with h5py.File(tmp_path / "old.h5ad", "w") as file:
        file["obs"] = np.array(
            [(b"c%d" % cell, code) for cell, code in enumerate(codes)], [("index", "S5"), ("kind", "i1")]
        )
        file["var"] = np.array([(gene,) for gene in GENES], [("index", "S8")])
        file["uns/kind_categories"] = levels.to_numpy("S")
        for part in ("data", "indices", "indptr"):
            file[f"X/{part}"] = getattr(matrix, part)
        file["X"].attrs.update(h5sparse_format="csc", h5sparse_shape=X.shape)
    data = dfs.read(tmp_path / "old.h5ad", target="kind")
    assert data.to_pandas()["kind"].astype(object).fillna("").tolist() == y.fillna("").tolist()
    pd.testing.assert_frame_equal(dfs.score(data), dfs.score(X, y))


def test_in_a_store_and_cut_short(twin):
    store = fsspec.filesystem("memory")
    store.pipe({"/cells/a.h5ad": CELLS.read_bytes(), "/cells/b.h5ad": CELLS.read_bytes()[:-100]})
    assert np.asarray(dfs.read("memory://cells/a.h5ad")).tolist() == twin[0].to_numpy().tolist()
    with pytest.raises(ValueError, match="Cannot read .*b.h5ad"):
        dfs.read("memory://cells/b.h5ad")
    store.rm("/cells", recursive=True)


@pytest.mark.parametrize("layer", ["X", "raw"])
def test_real_cells(layer):
    with h5py.File(path := real("expression/pbmc.h5ad")) as file:
        parts = tuple(file[f"raw.X/{part}"][:] for part in ("data", "indices", "indptr"))
        X = file["X"][:] if layer == "X" else sparse.csr_array(parts).toarray()
        X = pd.DataFrame(X, columns=file["var"]["index"].astype(str))
        y = file["uns/bulk_labels_categories"][:].astype(str)[file["obs"]["bulk_labels"]]
    pd.testing.assert_frame_equal(dfs.score(dfs.read(path, target="bulk_labels", layer=layer)), dfs.score(X, y))


@pytest.mark.parametrize("cells", [200, 10**6])
@pytest.mark.parametrize("name", ["t.csv", "t.tsv", "t.parquet", "t.xlsx", "r.txt"])
def test_a_row_for_each_gene(name, cells, twin, tmp_path):
    X, y = twin
    X = X.rename(columns={"ACTB": "NA", "NKG7": "1-Mar"}) + 0.5
    ids = [f"{number:03}" for number in range(90)]
    table = X.set_axis(ids).T.rename(index={"TBCE-1": "TBCE"})
    path = tmp_path / name
    {
        "t.csv": lambda: table.to_csv(path),
        "t.tsv": lambda: table.rename_axis("gene").to_csv(path, sep="\t"),
        "r.txt": lambda: table[:3].to_csv(path, sep="\t", index_label=False),
        "t.parquet": lambda: table.to_parquet(path),
        "t.xlsx": lambda: table.to_excel(path),
    }[name]()
    X = X.iloc[:, :3] if name == "r.txt" else X
    pd.DataFrame({"kind": y.to_numpy(), "age": np.arange(90) - 20}, ids)[::-1].to_csv(tmp_path / "p.csv")
    options = {"transpose": True, "phenotypes": tmp_path / "p.csv", "target": "kind"}
    with dask.config.set({"dfs.block-cells": cells}):
        pd.testing.assert_frame_equal(dfs.score(dfs.read(path, **options)), dfs.score(X, y))
        some = dfs.read(path, **options, filters=[("age", "==", -9)], columns=["TBCE", "CD79A"]).to_pandas()
    assert some.iloc[0].tolist() == ["011", X["TBCE"][11], X["CD79A"][11], y[11]]


def test_what_is_no_sample_in_a_row_for_each_gene(tmp_path):
    (tmp_path / "t.csv").write_text("gene,note,a,b\ng1,x,1,2\ng2,y,3,\n")
    with pytest.warns(UserWarning, match="'note' of .* holds no numbers"):
        frame = dfs.read(tmp_path / "t.csv", transpose=True).to_pandas()
    assert frame.fillna(0).to_numpy().tolist() == [["a", 1, 3], ["b", 2, 0]]
    with pytest.raises(ValueError, match="The sample 'note'"):
        dfs.read(tmp_path / "t.csv", transpose=True, phenotypes=pd.DataFrame({"id": ["a", "note"], "y": [0, 1]}))
    with pytest.raises(ValueError, match="add transpose=True"):
        dfs.read(tmp_path / "t.csv", phenotypes="p.csv")


def test_a_small_study_is_selected_from_and_applied_to(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    treated = np.arange(12) % 2
    counts = pd.DataFrame(np.random.default_rng(0).poisson(500, (50, 12))).add_prefix("s").rename(index="g{}".format)
    counts.loc["g30"] *= 1 + 9 * treated
    counts.reset_index(names="gene").to_csv("counts.csv", index=False)
    pd.DataFrame({"sample": counts.columns, "treated": treated}).to_csv("samples.csv", index=False)
    dfs.Ranker(k=1).fit(dfs.read("counts.csv", transpose=True, phenotypes="samples.csv")).save("s.json")
    assert CliRunner().invoke(cli, "apply s.json counts.csv --output o.csv").exit_code == 0
    assert pd.read_csv("o.csv")["g30"].tolist() == counts.loc["g30"].tolist()


def test_a_file_that_is_open_already():
    with h5py.File(CELLS):
        assert dfs.read(CELLS).n_features == len(GENES)
