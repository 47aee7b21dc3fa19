"""Writes tickets.csv: 400 made-up messages to a shop's help desk, on 4 subjects, from March and April."""

import numpy as np
import pandas as pd

# A message is a few of its subject's sentences, each with a choice of words.
SUBJECTS = {
    "delivery": [
        "The parcel|package is late|delayed|lost",
        "Tracking shows the parcel|package at the depot|warehouse",
        "The courier|driver never came to my door|address",
        "When will the courier|driver deliver the parcel|package",
    ],
    "billing": [
        "My card was charged|billed twice",
        "Please refund|reimburse the payment|amount",
        "The invoice|receipt shows the wrong payment|amount",
        "My bank says the payment|amount was charged|billed",
    ],
    "login": [
        "I cannot access|open my account",
        "The password reset link|code has expired|failed",
        "My account is locked|blocked after the login",
        "The login page rejects my password|username",
    ],
    "damage": [
        "The screen|lid is cracked|broken|scratched",
        "The kettle|lamp arrived damaged|broken",
        "Can you replace|repair the kettle|lamp",
        "Does the warranty cover a cracked|scratched screen|lid",
    ],
}
ENDINGS = ["Thanks for your help", "This is urgent", "I ordered last week", "I am a loyal customer"]
CHANCES = {"March": [0.42, 0.28, 0.1, 0.2], "April": [0.3, 0.15, 0.45, 0.1]}

rng = np.random.default_rng(0)


def message(subject):
    sentences = [*rng.choice(SUBJECTS[subject], 2, replace=False), rng.choice(ENDINGS)]
    return " ".join(
        " ".join(rng.choice(word.split("|")) for word in each.split()) + "." for each in sentences
    )


rows = [
    {"month": month, "message": message(subject)}
    for month, chances in CHANCES.items()
    for subject in rng.choice(list(SUBJECTS), 200, p=chances)
]
pd.DataFrame(rows).to_csv("tickets.csv", index=False)
