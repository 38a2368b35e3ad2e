"""A large report is printed in pieces, which must add up to the same text."""

import json

import pytest

from webhook.cli.output import print_json, print_text


@pytest.mark.parametrize("length", [0, 1, 500, 501, 1000, 1001])
def test_pieces_add_up_to_the_whole(capsys, length):
    items = [{"name": f"a\n  ]\n}}{n}", "risks": [n, []]} for n in range(length)]
    for value in ({"first": items, "middle": {"a": {}}, "last": items}, items, {}):
        print_json(value)
        assert capsys.readouterr().out == json.dumps(value, indent=2) + "\n"

    print_text(map(str, range(length)))
    assert capsys.readouterr().out == "".join(f"{n}\n" for n in range(length))
