import math

import numpy as np
import pytest

from beam_pipeline import UsageError
from beam_pipeline.core.conditions import parse_condition


@pytest.mark.parametrize(
    ("text", "passing", "failing"),
    [
        ("age>=18", [18, 18.5, 100, "19"], [9, 17.9, "9"]),
        (" age == 18 ", [18, 18.0, "18"], [19]),
        ("score<=0.1", [0.1, float(np.float32(0.1))], [0.1001]),
        ("id=9007199254740993", [2**53 + 1], [2**53]),
        ("sex!=f", ["m", "F"], ["f"]),
        ("ok=true", [True, 1, "True"], [False, "false"]),
        ("day<2024-05-01", ["2024-04-30"], ["2024-11-01"]),
        ('code<"10"', ["09"], ["9"]),
        ("name='a, b=c'", ["a, b=c"], ["a"]),
        ("town=Z\u00fcrich", ["Zu\u0308rich"], ["Zurich"]),
        ("tags=cat", [["dog", "cat"]], [["dog"], []]),
        ("tags!=cat", [["dog"], []], [["dog", "cat"]]),
        ("x=__import__('os').abort()", ["__import__('os').abort()"], ["0"]),
    ],
)
def test_a_comparison_goes_by_the_type_of_the_value(text, passing, failing):
    condition = parse_condition(text)
    assert all(map(condition.matches, passing))
    assert not any(map(condition.matches, [*failing, None, math.nan, ""]))
    assert parse_condition(str(condition)) == condition


@pytest.mark.parametrize(
    "text", ["age", "=3", "age>=", "age=>3", "a<>b", "1<age<9", "a=1 and b=2", "a=1,b=2", 7]
)
def test_what_is_no_single_comparison_is_refused(text):
    with pytest.raises(UsageError, match="--where is"):
        parse_condition(text)


@pytest.mark.parametrize(
    ("text", "value", "message"),
    [("age>old", 3, "holds numbers"), ("age>3", "unknown", "no number"), ("a>3", [4], "lists")],
)
def test_a_comparison_without_meaning_is_an_error(text, value, message):
    with pytest.raises(UsageError, match=message):
        parse_condition(text).matches(value)
