"""Writes made-up RNA-seq counts.

counts.csv has 2,000 genes in rows and 12 samples in columns, and samples.csv describes those. The treatment
moves the genes named "response", and the batch moves all genes a little. One sample has the wrong label.

cells.csv has 400 single cells in rows and 500 genes in columns. Each of 4 types has its own marker genes.
"""

import numpy as np
import pandas as pd

rng = np.random.default_rng(0)


def counts(log_expression, depths, dispersion):
    """Negative binomial counts, for rows that were sequenced to different depths."""
    shares = np.exp(log_expression) / np.exp(log_expression).sum(axis=1, keepdims=True)
    return rng.poisson(rng.gamma(1 / dispersion, dispersion * shares * depths[:, None]))


treated, batch = np.tile([0, 1], 6), np.repeat([0, 1], 6)
response = np.pad(rng.normal(0, 1.5, 100), (0, 1900))
expression = (
    rng.normal(0, 1.2, 2000)
    + np.outer(treated * rng.uniform(0.7, 1.3, 12), response)
    + np.outer(batch + rng.normal(0, 0.2, 12), rng.normal(0, 0.25, 2000))
)
names = [f"S{number}" for number in range(1, 13)]
genes = pd.Index([f"{'response' if size else 'gene'}{n}" for n, size in enumerate(response, 1)], name="gene")
pd.DataFrame(counts(expression, rng.uniform(5e5, 3e6, 12), 0.15).T, genes, names).to_csv("counts.csv")

sheet = pd.DataFrame(
    {"arm": np.take(["control", "treated"], treated), "batch": np.take(["May", "June"], batch)}
)
sheet.loc[8, "arm"] = "treated"
sheet.set_axis(names).to_csv("samples.csv", index_label="sample")

TYPES = {"T": 190, "monocyte": 110, "B": 80, "dendritic": 20}
types = np.repeat(list(TYPES), list(TYPES.values()))
marks = np.append(np.repeat(list(TYPES), 25), ["gene"] * 400)
expression = rng.normal(0, 1, 500) + 1.8 * (types[:, None] == marks)
cells = pd.DataFrame(counts(expression, rng.lognormal(7, 0.4, len(types)), 0.3))
cells.columns = [f"{mark}_{number}" for number, mark in enumerate(marks, 1)]
cells.assign(true_type=types).to_csv("cells.csv", index=False)
