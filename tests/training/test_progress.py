import re

import pytest

from classpulse.training import progress


@pytest.mark.parametrize(("interval", "expected"), [(0, ["3/5", "4/5", "5/5"]), (3600, ["5/5"])])
def test_log_gets_one_line_per_interval_and_a_final_line(capsys, monkeypatch, interval, expected):
    monkeypatch.setattr(progress, "LOG_INTERVAL_SECONDS", interval)
    assert list(progress.report_progress("abc", "fold-1", total=5, initial=2)) == ["a", "b", "c"]
    output = capsys.readouterr()
    assert re.findall(r"^fold-1: .* (\d/5) ", output.err, re.MULTILINE) == expected
    assert "\r" not in output.err and not output.out
