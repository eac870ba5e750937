import json
import sys

import pytest

from queuespec.conformance import InputError
from queuespec.conformance.project.settings import Settings, read_settings

TABLE = '[project]\nname = "mine"\nseed = 0\n\n[tool.queuespec]\ntarget = "tiny_queue:Tiny"\nseed = 5\n'


def test_the_table_gives_target_and_options_from_its_own_folder_and_the_command_line_wins(queuespec, project):
    command = json.dumps([sys.executable, "tiny_queue.py"])
    (project / "pyproject.toml").write_text(f'[tool.queuespec]\ntarget = {command}\nseed = 5\njson = "out/r.json"')
    (project / "deep").mkdir()
    assert queuespec("check", "--seed", "0", cwd=project / "deep").returncode == 0
    report = json.loads((project / "out/r.json").read_text())
    assert (report["target"], report["seed"]) == ("tiny", 0)


def test_the_table_s_machine_is_found_in_its_folder_when_the_command_line_names_the_target(queuespec, project):
    (project / "pyproject.toml").write_text('[tool.queuespec]\nmachine = "rules.py:Mine"')
    (project / "rules.py").write_text("from queuespec.conformance import QueueMachine\nclass Mine(QueueMachine): pass")
    (project / "deep").mkdir()
    assert queuespec("check", "../tiny_queue.py:Tiny", cwd=project / "deep").returncode == 0


def test_the_table_is_not_applied_to_another_target(queuespec, project):
    (project / "pyproject.toml").write_text(TABLE + 'known = "absent.toml"')
    assert queuespec("check", "tiny_queue:Tiny").returncode == 2
    assert queuespec("check", "tiny_queue:Purging").returncode == 0


def test_a_byte_order_mark_and_crlf_make_no_difference(tmp_path):
    (tmp_path / "pyproject.toml").write_text(TABLE)
    clean = read_settings(tmp_path)
    (tmp_path / "pyproject.toml").write_bytes(b"\xef\xbb\xbf" + TABLE.replace("\n", "\r\n\r\n").encode())
    assert (read_settings(tmp_path), clean.seed) == (clean, 5)


def test_a_table_outside_the_repository_is_not_used(tmp_path):
    (tmp_path / "pyproject.toml").write_text(TABLE)
    (tmp_path / "repository/.git").mkdir(parents=True)
    assert read_settings(tmp_path / "repository").target is None


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("target", "traget", "line 6: 'traget' is no key. Did you mean target?"),
        ("seed = 5", 'seed = "5"', "line 7: seed: Expected `int"),
        ("seed = 5", "budget = 0", "line 7: budget: Expected `float` > 0"),
        ('"tiny_queue:Tiny"', "[]", "line 6: target: "),
        ('"tiny_queue:Tiny"', '""', "line 6: target: "),
        ("tiny_queue:Tiny", "node 'a", "line 6: target: No closing quotation"),
        ("tiny_queue:Tiny", "a\\u0000", "line 6: target: it holds a NUL"),
        ("tool.queuespec", "tool.queuspec", r"line 5: did you mean \[tool.queuespec\]"),
        ("tool.queuespec", "tools.queuespec", r"line 5: did you mean \[tool.queuespec\]"),
        ("seed = 5", "seed =", "line 7"),
    ],
)
def test_a_mistake_in_the_table_is_named_with_its_line(tmp_path, old, new, message):
    (tmp_path / "pyproject.toml").write_text(TABLE.replace(old, new))
    with pytest.raises(InputError, match=message):
        read_settings(tmp_path)


def test_the_replay_command_repeats_the_stores_and_hides_a_password_in_a_query():
    settings = Settings(stores=("postgres",), redis="unix:///unused.sock?password=secret&db=1")
    assert settings.replay_options() == ["--store", "postgres", "--redis", "unix:///unused.sock?password=PASSWORD&db=1"]
