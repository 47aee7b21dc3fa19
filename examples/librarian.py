"""Search texts by meaning: "learn" finds a note that only says "study"."""

import fewdims as fd

notes = [
    "Pupils learn algebra at school",
    "Pupils study algebra at school",
    "I study",
    "Bake the bread in a hot oven",
    "The oven bakes bread and cake",
]
hits = fd.LSI(2).fit(notes).search("learn", top=3)
print(hits.assign(text=[notes[document] for document in hits["document"]]))
