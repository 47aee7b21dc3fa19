import fewdims as fd

TEXTS = [
    "Pupils learn C++ at school",
    "学生在学校学习数学",
    "Pupils study 数学",
    "Bake the bread",
    "bread 面包",
]
NEW = ["The pupils 学习 C++", "面包 and more bread"]


def fit():
    return fd.TextVectorizer(dictionary=["C++"]).fit(TEXTS)


def outputs(model):
    return {"rows": model.transform(NEW).toarray(), "terms": model.get_feature_names_out()}
