import shlex

import pytest

from fewdims.cli import main
from fewdims.cli.wording import in_command_terms
from fewdims.messages import Column, Message, Parameter, Row


def worded(mention, command="pca"):
    return in_command_terms(Message("$it", it=mention), main.get_command(None, command))


@pytest.mark.parametrize(
    ("mention", "words"),
    [
        (Row(0), "row 1"),
        (Column(0), "column 1"),
        (Column(0, "n_components"), "column 'n_components'"),
        (Parameter("n_components"), "-k"),
        (Parameter("n_components", "cv"), "-k cv"),
        (Parameter("scale", True), "--scale"),
        (Parameter("scale", False), "--no-scale"),
        (Parameter("whiten", False), "no --whiten"),
        (Parameter("as_is", True), "--as-is"),
        (Parameter("missing", [-200, "n a"]), "--missing -200 --missing 'n a'"),
        (Parameter("copy", False), "copy=False"),
    ],
)
def test_mentions(mention, words):
    assert worded(mention) == words


def test_a_parameter_is_the_option_of_the_running_command():
    assert worded(Parameter("random_state", 3), "kmeans") == "--seed 3"


def test_a_users_text_stays_as_it_is():
    text = "at row 3, n_components=2 $it"
    assert worded(text) == text


@pytest.mark.parametrize("name", ["mass, g", "it's $HOME", 'a "big" one', "-x"])
def test_advice_can_be_pasted(run, birds, name):
    birds.rename(columns={"mass": name}).to_csv("birds.csv", index=False)
    advice = worded(Parameter("drop", [name]))
    assert "40 rows × 3 columns" in run(shlex.join(["pca", "birds.csv", *shlex.split(advice)])).stdout
