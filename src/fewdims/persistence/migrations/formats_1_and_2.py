"""Files of formats 1 and 2, which held every attribute under the names of inner classes, as format 3.

An object there is a dict with the key "@". No class is looked up here: a record becomes a dict of its fields.
"""

from fewdims.io.archive.values import ContainerBuilder

from .saved import Entries

_TAG = "@"


def as_format_3(document: Entries, build: ContainerBuilder) -> Entries:
    """The steps that a command stuck on its model become a pipeline, and its recipe an annotation."""
    state = document["state"]
    names = ["reduction"] if document["class"] == "LSI" else ["vectorizer", "reduction"]
    steps = [(name, state.pop(f"{name}_")) for name in names if f"{name}_" in state]
    recipe = state.pop("recipe_", {})
    if "reading" in recipe:
        recipe["reading"]["as_is"] = True  # The reader of that time never stopped on a doubt.
    annotations = {"recipe_": _plain(recipe, build)} if recipe else {}
    model = _estimator(document, build) | {"annotations": annotations}
    if not steps:
        return {"model": model}
    earlier = [{"name": name, "model": _estimator(step, build)} for name, step in steps]
    return {"steps": [*earlier, {"name": "model", "model": model}], "by_command": True}


def _estimator(old: Entries, build: ContainerBuilder) -> Entries:
    """An estimator's part of the file, with a state of version 0."""
    nested = {name for name, value in old["parameters"].items() if _is_estimator(value)}
    parameters = {name: _plain(value, build) for name, value in old["parameters"].items()}
    if parameters.get("random_state", 0) is None:
        parameters["random_state"] = 0  # None meant that seed.
    state: Entries = {name.removeprefix("_"): _plain(value, build) for name, value in old["state"].items()}
    output = state.pop("sklearn_output_config", {}).get("transform")
    return {
        "estimator": old["class"],
        "version": 0,
        "estimator_parameters": {name: parameters.pop(name) for name in nested},
        "parameters": parameters,
        "state": state or None,
        "output": output,
        "annotations": {},
    }


def _is_estimator(value: object) -> bool:
    return isinstance(value, dict) and value.get(_TAG) == "object" and "parameters" in value


def _plain(value: object, build: ContainerBuilder) -> object:
    if isinstance(value, list | tuple):
        return type(value)(_plain(item, build) for item in value)
    if not isinstance(value, dict):
        return value
    if _is_estimator(value):
        return _estimator(value, build)
    if _TAG not in value or value[_TAG] == "object":
        fields = value["state"] if _TAG in value else value
        return {name: _plain(item, build) for name, item in fields.items()}
    parts: list = [_plain(part, build) for part in value["parts"]]
    return dict(*parts) if value[_TAG] == "dict" else build(value[_TAG], parts)
