"""Writes made-up readings of 8 sensors on a pump, every 10 minutes.

normal.csv holds 7 days of normal running. recent.csv holds the next 2 days, in which the bearing starts to
run hot at 06:00 on the second day, and gains 0.25 degrees an hour.
"""

import numpy as np
import pandas as pd
from scipy.signal import lfilter

# Each sensor's mean, its response to the load and to the weather, and its noise.
SENSORS = {
    "flow": (120, 15, 0, 1.5),
    "pressure": (6, 0.5, 0, 0.06),
    "speed": (1450, 60, 0, 6),
    "current": (42, 4, 0.3, 0.4),
    "bearing_temp": (60, 3, 2.5, 0.35),
    "motor_temp": (71, 4, 3, 0.5),
    "oil_temp": (48, 1.5, 3, 0.4),
    "room_temp": (21, 0, 3, 0.3),
}

rng = np.random.default_rng(0)
times = pd.date_range("2025-03-03", periods=9 * 144, freq="10min", name="time")
means, *responses, noise = np.transpose(list(SENSORS.values()))
causes = lfilter([0.6], [1, -0.8], rng.normal(size=(len(times), 2)), axis=0)
readings = means + causes @ responses + rng.normal(0, noise, (len(times), len(SENSORS)))
readings = pd.DataFrame(readings, times, list(SENSORS))

hours_of_fault = np.maximum((times - pd.Timestamp("2025-03-11 06:00")) / pd.Timedelta("1h"), 0)
readings["bearing_temp"] += 0.25 * hours_of_fault
readings[: 7 * 144].round(2).to_csv("normal.csv")
readings[7 * 144 :].round(2).to_csv("recent.csv")
