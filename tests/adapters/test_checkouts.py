"""`NAME@PATH` checks a checkout of the library, as it is at that moment."""

import json
import shutil
import subprocess
from pathlib import Path

import pytest
from conversation import conversation
from go_driver import needs_go

from queuespec.adapters import TARGETS, open_target
from queuespec.conformance.errors import InputError

needs_npm = pytest.mark.skipif(not shutil.which("npm"), reason="install Node.js and npm")


def edit(file, old, new):
    assert old in file.read_text()
    file.write_text(file.read_text().replace(old, new))


@needs_go
def test_an_edit_to_a_go_checkout_changes_the_verdict_and_the_replay_command_works(queuespec, tmp_path):
    module = f"github.com/alitto/pond/v2@v{TARGETS['pond'].version}"
    downloaded = subprocess.check_output(["go", "mod", "download", "-json", module], cwd=tmp_path)
    shutil.copytree(json.loads(downloaded)["Dir"], checkout := tmp_path / "my pond", copy_function=shutil.copyfile)
    for folder in (checkout, *filter(Path.is_dir, checkout.rglob("*"))):
        folder.chmod(0o755)
    edit(checkout / "pool.go", "Load()) >= p.maxConcurrency", "Load()) > p.maxConcurrency")
    checked = queuespec("check", "pond@./my pond")
    assert "FAIL dispatch.within-limit" in checked.stdout, checked.stderr
    assert f"'pond@{checkout}'" in checked.stdout
    edit(
        checkout / "pool.go", "Load()) > p.maxConcurrency {\n\t\t// When", "Load()) >= p.maxConcurrency {\n\t\t// When"
    )
    witness = next(tmp_path.glob(".queuespec/*/dispatch.within-limit.jsonl"))
    assert queuespec("replay", witness, f"pond@{checkout}").returncode == 0


@needs_npm
def test_a_node_checkout_is_the_library_that_runs(tmp_path):
    with open_target("p-queue") as command:
        shutil.copytree(Path(command.argv[1]).parent / "node_modules/p-queue", tmp_path / "p-queue")
    edit(tmp_path / "p-queue/dist/index.js", "return this.#pending;", "return 42;")
    with open_target("p-queue@p-queue", folder=tmp_path) as command, conversation(command) as adapter:
        adapter.call("reset", concurrency=1)
        assert adapter.call("observe")["processing"] == 42


def test_a_python_checkout_is_the_library_that_runs(tmp_path, redis_url):
    (tmp_path / "pyproject.toml").write_text('[project]\nname = "huey"\nversion = "0"\n')
    (tmp_path / "huey.py").write_text("EDITED = True\n")
    with open_target(f"huey@{tmp_path}", redis_url=redis_url) as command:
        assert Path(command.env["PYTHONPATH"], "huey.py").read_text() == "EDITED = True\n"


@pytest.mark.parametrize("name", [pytest.param("pond", marks=needs_go), pytest.param("p-queue", marks=needs_npm)])
def test_a_folder_that_is_no_checkout_of_the_library_is_refused(name, tmp_path):
    with pytest.raises(InputError, match=f"is not a checkout of {name}"), open_target(f"{name}@{tmp_path}"):
        pass
