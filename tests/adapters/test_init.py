import shutil
import sys

import pytest


def test_init_writes_nothing_if_one_file_is_in_the_way(queuespec, tmp_path):
    (tmp_path / "sample_queue.py").write_text("mine")
    run = queuespec("init", "python", ".")
    assert run.returncode == 2
    assert "sample_queue.py exists already" in run.stderr
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"sample_queue.py": "mine"}


def test_init_takes_back_its_files_if_one_cannot_be_written(queuespec, tmp_path):
    (tmp_path / "kit").write_text("a file where a folder must go")
    run = queuespec("init", "go", ".")
    assert run.returncode == 2
    assert [path.name for path in tmp_path.iterdir()] == ["kit"]


def test_init_names_the_languages_that_it_knows(queuespec):
    run = queuespec("init", "cobol")
    assert run.returncode == 2
    assert "python, node, go" in run.stderr


@pytest.mark.parametrize(("language", "tool"), [("python", sys.executable), ("node", "node"), ("go", "go")])
def test_the_command_that_init_prints_passes_at_once(language, tool, queuespec, tmp_path):
    if not shutil.which(tool):
        pytest.skip(f"install {tool}")
    printed = queuespec("init", language).stdout.splitlines()
    (_, folder), (_, *check) = (line.split() for line in printed if line.startswith("    "))
    run = queuespec(*check, cwd=tmp_path / folder)
    assert run.returncode == 0, run.stdout + run.stderr
