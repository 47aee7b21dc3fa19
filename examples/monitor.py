"""Learn what normal readings look like, and name the sensor behind an alarm."""

import numpy as np
import pandas as pd

import fewdims as fd

random = np.random.default_rng(0)
readings = random.standard_normal((600, 2)) @ random.standard_normal((2, 8)) + random.normal(0, 0.1, (600, 8))
readings = pd.DataFrame(readings).add_prefix("sensor ")
normal, today = readings[:595], readings[595:].copy()
today.loc[598, "sensor 3"] += 4

detector = fd.AnomalyDetector().fit(normal)
alarms = today[detector.predict(today) == -1]
print(detector.contributions(alarms).idxmax(axis=1))
