import re
from pathlib import Path

import pytest

from queuespec.conformance import verify

WITNESSES = sorted(Path(__file__).parents[2].glob("docs/targets/witnesses/*/*.jsonl"))


@pytest.mark.parametrize("file", WITNESSES, ids=lambda file: f"{file.parent.name}/{file.stem}")
def test_a_published_witness_still_opens_and_breaks_the_rule_it_is_named_for(file):
    assert [failure.rule for failure in verify(file).failures] == [re.sub(r"-\d+$", "", file.stem)]
