"""Follows the advice in a refusal, as a user would, to see that it gives the right dataset."""

import re
import shlex

from tests.support.making import cli


def follow_advice(source, out, pattern, *options, placeholders=None, cwd=None):
    """Converts a source that is refused, and then again as the message says. Returns `out`.

    The second command is made from the message itself, so a change of the advice is followed too.

    Args:
        pattern: Finds the advice in the message. Its group `source` replaces SOURCE, and each group
            whose name starts with `options` is added to the command. A group `drop` names a flag
            that is left out, with its value. All are split into words as a shell would split them.
        options: The options of the first command.
        placeholders: What a user would type for words such as `DIR` in the advice.
    """
    message = cli("convert", source, out, *options, status=2, cwd=cwd).stderr
    match = re.search(pattern, message)
    assert match, message
    words = [str(option) for option in options]
    for group, text in match.groupdict().items():
        for placeholder, value in (placeholders or {}).items():
            text = text.replace(placeholder, str(value))
        if group == "source":
            (source,) = shlex.split(text)
        elif group == "drop":
            position = words.index(text)
            del words[position : position + 2]
        else:
            assert group.startswith("options"), group
            words += shlex.split(text)
    cli("convert", source, out, *words, "--workers", 1, cwd=cwd)
    return out
