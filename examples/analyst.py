"""From a table to its components, what they mean, and a chart."""

import fewdims as fd

wines = fd.read("sample:wine")
pca = fd.PCA("auto", scale=True).fit(wines)
print(pca.rank_)
print(pca.interpret(wines).correlations.round(2))
fd.plot.save(fd.plot.scree(pca), "scree.png")
