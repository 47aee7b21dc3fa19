"""Writes made-up near-infrared spectra of flour, with the protein that a lab measured, in percent.

flour.csv has 80 samples. deliveries.csv has 30 more, of which the last 3 are adulterated.
"""

import numpy as np
import pandas as pd

NANOMETRES = np.arange(1100, 2500, 10)
rng = np.random.default_rng(0)


def band(centre, width):
    return np.exp(-0.5 * ((NANOMETRES - centre) / width) ** 2)


def samples(n, additive=0):
    protein, water, fat = rng.normal([12, 13, 2], [1.5, 1, 0.4], (n, 3)).T
    starch = 100 - protein - water - fat - additive
    absorbance = (
        np.outer(protein, band(1510, 40) + 1.2 * band(2055, 30) + 1.5 * band(2180, 30))
        + np.outer(water, band(1450, 50) + 2 * band(1940, 45))
        + np.outer(fat, band(1725, 25) + 2 * band(2310, 25))
        + np.outer(starch, 0.3 * band(1200, 50) + 0.7 * band(1550, 130) + band(2100, 90) + band(2450, 150))
        + np.outer(additive, 3 * band(1470, 15) + 3 * band(2000, 20))
    ) / 100
    # Particle size scatters the light, which scales and shifts each spectrum.
    spectra = absorbance * rng.normal(1, 0.15, (n, 1)) + rng.normal(0.3, 0.06, (n, 1))
    spectra += rng.normal(0, 0.001, spectra.shape)
    table = pd.DataFrame(spectra.round(5), columns=[f"{nm} nm" for nm in NANOMETRES])
    return table.assign(protein=(protein + rng.normal(0, 0.1, n)).round(2))


samples(80).to_csv("flour.csv", index=False)
samples(30, additive=np.repeat([0, 1], [27, 3])).to_csv("deliveries.csv", index=False)
