import fewdims as fd
from tests.models.TextVectorizer import NEW, TEXTS


def fit():
    return fd.LSI(3).fit(TEXTS)


def outputs(model):
    found = model.search("learn", top=2)
    return {"scores": model.transform(NEW), "documents": found["document"]}
