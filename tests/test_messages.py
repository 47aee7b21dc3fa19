import pickle

from fewdims.messages import Column, Message, Parameter, Row, reword


def test_a_message_reads_in_pythons_terms():
    message = Message(
        "At $row, $column: pass $fix.", row=Row(3), column=Column(1, "mass"), fix=Parameter("k", 2)
    )
    assert str(ValueError(message)) == "At row 3, column 'mass': pass k=2."


def test_nested_mentions_are_reworded_and_survive_pickling():
    error = ValueError(Message("Bad: $cause", cause=Message("see $row", row=Row(0))))
    message = pickle.loads(pickle.dumps(error)).args[0]
    assert reword(message, lambda row: f"line {row.index + 1}") == "Bad: see line 1"


def test_users_text_is_not_taken_for_a_placeholder():
    assert Message("$name costs $5 or $usd", name="$row", row=Row(1)) == "$row costs $5 or $usd"
