"""Writes staff.csv: made-up answers of 600 employees to 14 items, on a scale from 1 to 5."""

import numpy as np
import pandas as pd

# Each item's true loadings on workload, support and autonomy.
ITEMS = {
    "deadlines": (0.8, 0, 0),
    "overtime": (0.75, 0, 0),
    "exhausted": (0.7, 0, 0),
    "time_to_think": (-0.65, 0, 0),
    "boss_listens": (0, 0.85, 0),
    "help_at_hand": (0, 0.75, 0),
    "get_feedback": (0, 0.7, 0),
    "feel_alone": (0, -0.65, 0),
    "choose_tasks": (0, 0, 0.8),
    "choose_methods": (0, 0, 0.75),
    "choose_hours": (0, 0, 0.6),
    "micromanaged": (0, 0, -0.6),
    "feel_trusted": (0, 0.45, 0.45),
    "easy_parking": (0, 0, 0),
}
CORRELATIONS = np.array([[1, -0.3, -0.2], [-0.3, 1, 0.4], [-0.2, 0.4, 1]])

rng = np.random.default_rng(0)
loadings = np.array(list(ITEMS.values()))
traits = rng.multivariate_normal(np.zeros(3), CORRELATIONS, 600, method="cholesky")
uniqueness = 1 - np.diag(loadings @ CORRELATIONS @ loadings.T)
attitudes = traits @ loadings.T + rng.normal(0, np.sqrt(uniqueness), (600, len(ITEMS)))

answers = pd.DataFrame(1 + np.digitize(attitudes, [-1.4, -0.6, 0.2, 1.1]), columns=list(ITEMS), dtype="Int8")
answers.mask(rng.random(answers.shape) < 0.02).to_csv("staff.csv", index=False)
