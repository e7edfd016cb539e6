"""A few made-up cells in the current layout. Made with anndata 0.12, which cannot be installed beside pandas 3."""

from pathlib import Path

import anndata
import numpy as np
import pandas as pd
from scipy import sparse

anndata.settings.allow_write_nullable_strings = True
rng = np.random.default_rng(0)
kind = rng.choice(["T", "B", "NK"], 90)
counts = rng.poisson(0.4 + 3 * (kind[:, None] == np.array(["B", "T", "", "", "NK", ""]))).astype(np.float32)
obs = pd.DataFrame(
    {
        "cell_type": pd.Categorical(np.where(np.arange(90) < 3, None, kind), ["T", "NK", "B"]),
        "batch": pd.array([1, 2, None] * 30, "Int32"),
        "donor": pd.array([f"donor {cell}" if cell else None for cell in range(90)], "string"),
        "CD3E": rng.random(90),
    },
    index=[f"cell{cell}" for cell in range(90)],
)
genes = pd.DataFrame(index=["CD79A", "CD3E", "TBCE", "TBCE", "NKG7", "ACTB"])
layers = {"by_gene": sparse.csc_matrix(counts), "dense": counts}
data = anndata.AnnData(sparse.csr_matrix(counts), obs, genes, layers=layers)
data.raw = anndata.AnnData(sparse.csr_matrix(counts[:, :2] * 2), var=genes[:2])
data.write_h5ad(Path(__file__).with_name("cells.h5ad"), compression="gzip")
pd.DataFrame(counts.astype(int)).assign(kind=obs["cell_type"].to_numpy()).to_csv(
    Path(__file__).with_name("cells.csv"), index=False
)
