import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from watcher.api.errors import InvalidSpecError
from watcher.api.rules import Match, check_rule, first_match

STATUS = {
    "phase": "Running",
    "ready": True,
    "done": 3,
    "empty": [],
    "a.b": {"reason": "dotted"},
    "conditions": [
        {"type": "Created", "status": "True"},
        {"type": "Failed", "status": "False", "reason": "Not", "message": "yet"},
    ],
}
DOCUMENT = json.dumps({"status": STATUS}).encode()


@pytest.mark.parametrize(
    ("rule", "match"),
    [
        ('status.conditions.#(type=="Created")#|#(status=="True")#', Match("", "")),
        ('status.conditions.#(type=="Failed")#|#(status=="True")#', None),
        ('status.conditions.#(type=="Failed")', Match("Not", "yet")),
        ('status.conditions.#( type == "Failed" )#\n', Match("Not", "yet")),
        ('status.[@this].#(phase=="Running")#', Match("", "")),
        ('status.[@this].#(phase%"Run*")#', Match("", "")),
        ("status.[@this].#(done>=3)#", Match("", "")),
        ("status.[@this].#(done>3)#", None),
        ("status.[@this].#(ready==true)#", Match("", "")),
        ('status.[@this].#(conditions.#(type=="Created"))#', Match("", "")),
        (r"status.a\.b", Match("dotted", "")),
        ("status.ready", None),  # a scalar never matches
        ("status.empty", None),
        ("status.absent.#(a==1)#", None),
    ],
)
def test_what_matches(rule, match):
    check_rule(rule, "rule")
    assert first_match((rule,), DOCUMENT) == match


@pytest.mark.parametrize(
    ("rule", "complaint"),
    [
        ("", "must start with 'status.'"),
        ("statuses.x", "must start with 'status.'"),
        ('status.conditions.#(type=="A"', r"expected '\)'"),
        ("status.conditions.#(type=='A')#", "double quotes"),
        ("status.conditions.#(type==A)#", "double quotes"),
        ('status.phase=="Succeeded"', "compares outside a query"),
        ('status.phase == "Succeeded"', "compares outside a query"),
        ("status..x", "character 8"),
        ("status" + "|[@this,@this]" * 14, "character 8"),
        ("status.@pretty", "character 8"),
        ("status.a*b", "character 9"),
        ("status" + ".a" * 30, "more than 24 steps"),
        ("status.#(a.#(b.#(c.#(d==1))))", "nests more than 3"),
        ('status.#(a%"*a*a*a*b")', "inside a pattern"),
        ("status." + "a" * 2000, "longer than 1024"),
    ],
)
def test_what_is_refused(rule, complaint):
    with pytest.raises(InvalidSpecError, match=f"^spec.successCondition .*{complaint}"):
        check_rule(rule, "spec.successCondition")


PIECES = [
    ".",
    "|",
    "#",
    "#(",
    ")",
    ")#",
    "[@this]",
    "@flatten",
    "==",
    '"True"',
    "conditions",
    "type",
    "0",
    "\\",
    "é",
]


@given(st.lists(st.sampled_from(PIECES), max_size=12))
def test_any_text_is_refused_or_runs(pieces):
    rule = "status." + "".join(pieces)
    try:
        check_rule(rule, "rule")
    except InvalidSpecError as error:
        assert "A valid rule" in str(error)
    else:
        assert isinstance(first_match((rule,), DOCUMENT), Match | None)
