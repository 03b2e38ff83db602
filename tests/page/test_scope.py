from streameval.cli.parser import parse
from streameval.outputs.page.names import legible
from streameval.outputs.page.scope import Scope


def test_the_scope_puts_the_options_in_words():
    options = "--score p --label outcome --positive fraud --positive chargeback --weight amount --negative-weight 10"
    options += " --where env=prod --where env=canary --where region=eu --reference models/holdout.bin"
    results = parse(["evaluate", "scores.csv", *options.split()], {})[1].results
    scope = Scope("scores.csv", results, from_ms=0).as_object()
    assert scope["reference"] == "the file holdout.bin"
    assert scope["facts"] == {
        "Input": "scores.csv",
        "Score": "p",
        "Label": "outcome",
        "Positive": "fraud or chargeback",
        "Negative": "any other label",
        "Weight": "amount; negatives × 10",
        "Filter": "env is prod or canary, and region is eu",
        "Range": "from 1970-01-01T00:00:00Z",
    }


def test_a_name_cannot_hide_characters_or_reorder_its_neighbours():
    assert legible("a\u202eb\n\u200bc\u200dd") == "a\\u202eb\\n\\u200bc\u200dd"
