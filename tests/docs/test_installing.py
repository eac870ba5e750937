"""The package as users get it: built from the files that git would carry, and installed far from the checkout."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
FOLDERS = ("adapters", "cli", "conformance", "diagrams", "impl", "model")
UV = (sys.executable, "-m", "uv")


def run(*argv, cwd):
    env = {name: value for name, value in os.environ.items() if name != "PYTHONPATH" and not name.startswith("GIT_")}
    done = subprocess.run(argv, cwd=cwd, env=env, capture_output=True, text=True, timeout=900)
    assert done.returncode == 0, f"{argv}\n{done.stdout}{done.stderr}"
    return done.stdout


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    pytest.importorskip("uv", reason="pip install uv")
    if not (shutil.which("git") and (ROOT / ".git").exists()):
        pytest.skip("install git, and run this in a clone")
    folder = tmp_path_factory.mktemp("source")
    for name in run("git", "ls-files", "--cached", "--others", "--exclude-standard", cwd=ROOT).splitlines():
        if (ROOT / name).is_file():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, folder / name)
    run("git", "init", cwd=folder)
    run("git", "add", ".", cwd=folder)
    run("git", "-c", "user.name=test", "-c", "user.email=test@example.com", "commit", "-m", "test", cwd=folder)
    return folder


@pytest.fixture(scope="module", params=["a wheel", "a git URL"])
def venv(request, source, tmp_path_factory):
    folder = tmp_path_factory.mktemp("installed")
    requirement = f"git+{source.as_uri()}"
    if request.param == "a wheel":
        run(*UV, "build", "--out-dir", folder, cwd=source)
        [requirement] = folder.glob("*.whl")
    run(*UV, "venv", "--python", sys.executable, "venv", cwd=folder)
    run(*UV, "pip", "install", "--python", "venv", requirement, cwd=folder)
    return folder / "venv"


def test_the_package_holds_every_file_of_its_folders_under_one_top_level_name(venv, source):
    [record] = venv.glob("lib/*/site-packages/queuespec-*.dist-info/RECORD")
    installed = {line.split(",")[0] for line in record.read_text().splitlines()}
    ours = {f"queuespec/{name}" for name in run("git", "ls-files", *FOLDERS, cwd=source).splitlines()}
    assert ours - installed == set()
    assert {f"queuespec/{folder}/py.typed" for folder in FOLDERS} <= installed
    assert {name.split("/")[0] for name in installed} == {"queuespec", record.parent.name, ".."}


def test_the_installed_command_checks_draws_and_scaffolds(venv, tmp_path):
    queuespec = venv / "bin/queuespec"
    assert run(queuespec, "check", cwd=tmp_path).startswith("PASS reference")
    run(queuespec, "diagram", "worker", "-o", "worker.png", cwd=tmp_path)
    run(queuespec, "timeline", "-o", "waits.html", cwd=tmp_path)
    run(queuespec, "init", "go", cwd=tmp_path)
    assert (tmp_path / "worker.png").read_bytes().startswith(b"\x89PNG")
    assert "wait_until_idle" in (tmp_path / "waits.html").read_text()
    assert (tmp_path / "queuespec-adapter/kit/go.mod").exists()


@pytest.mark.skipif(not shutil.which("npm"), reason="install Node and npm")
def test_the_installed_command_checks_p_queue(venv, tmp_path):
    subprocess.run([venv / "bin/queuespec", "check", "p-queue", "--json", "r.json"], cwd=tmp_path, timeout=900)
    report = json.loads((tmp_path / "r.json").read_text())
    assert report["verdict"] != "inconclusive"
    assert report["rules"]["order.priority"] == "pass"
