"""The fenced blocks of each page run in order, in a scratch folder that holds examples/ and diagrams/.

| block | what is done with it |
|---|---|
| any, with `title="FILE"` | It is written to that file |
| `python` | It is run as a script |
| `sh` | Each line must exit 0, or N if it ends in `# exits N` |
| `console` | Each `$ ` line must print what follows it. `$ cat FILE` makes the file if there is none |

In output, numbers and runs of spaces may differ, and `...` stands for anything. A block is left out if the line above
it is `<!-- not run: WHY -->`.
"""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from queuespec.adapters import TARGETS

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
BLOCK = re.compile(r'(<!-- not run: .+ -->\n)?^```(\w*)(?: title="(.+)")?\n((?s:.*?))^```$', re.MULTILINE)
SERVER = re.compile(r"\w+://|localhost|127\.0\.0\.1|RedisStore\(")
"""An example that names one would reach whatever happens to listen there."""
EXIT_CODES = {"FAIL": 1, "error:": 2, "INCONCLUSIVE": 3}
TOOLS = {
    "node": r"\b(node|p-queue|bullmq)\b",
    "go": r"\b(go|varmq|asynq)\b",
    "redis-server": "|".join(rf"\b{name}\b" for name, target in TARGETS.items() if "redis" in target.stores),
}


def blocks_of(page):
    blocks = BLOCK.findall(page.read_text())
    return [block for left_out, *block in blocks if not left_out and (block[1] or block[0] in RUNNERS)]


def pattern_of(output):
    pieces = {r"(?m:^)\.\.\.\n": r"(?:.*\n)*?", r"\.\.\.": ".*", r"\d[\d,.]*\d|\d": r"[\d,.]+", " +": " +"}
    tokens = re.split(f"({'|'.join(pieces)})", output)
    return "".join(next((new for old, new in pieces.items() if re.fullmatch(old, t)), re.escape(t)) for t in tokens)


def run(folder, argv):
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    env = {name: value for name, value in os.environ.items() if not name.startswith("PYTEST_")}
    return subprocess.run(argv, cwd=folder, env={**env, "PATH": path}, capture_output=True, text=True, timeout=900)


def run_line(folder, line, code):
    for tool, mention in TOOLS.items():
        if re.search(mention, line) and not shutil.which(tool):
            pytest.skip(f"install {tool} to run: {line}")
    done = run(folder, ["bash", "-c", line])
    assert done.returncode == code, f"$ {line}\n{done.stdout}{done.stderr}"
    return done.stderr if code == 2 else done.stdout


def run_python(folder, text):
    done = run(folder, [sys.executable, "-c", text])
    assert done.returncode == 0, f"{text}\n{done.stderr}"


def run_sh(folder, text):
    for line in text.replace("\\\n", "").splitlines():
        if line.startswith("cd "):
            folder /= line.split()[1]
        else:
            run_line(folder, line, int(code[1]) if (code := re.search(r"# exits (\d)", line)) else 0)


def run_console(folder, text):
    for part in re.split(r"(?m)^\$ ", text)[1:]:
        line, _, output = part.partition("\n")
        if line.startswith("cat ") and not (file := folder / line.split()[1]).exists():
            file.write_text(output)
        code = next((code for word, code in EXIT_CODES.items() if re.search(rf"(^|\s){word}\s", output)), 0)
        printed = run_line(folder, line, code)
        assert re.fullmatch(pattern_of(output), printed), f"$ {line}\n{printed}\nbut the page shows\n{output}"


RUNNERS = {"python": run_python, "sh": run_sh, "console": run_console}


@pytest.mark.parametrize("page", [*filter(blocks_of, PAGES)], ids=lambda page: str(page.relative_to(ROOT)))
def test_every_example_on_the_page_does_what_it_shows(page, tmp_path):
    for folder in ("examples", "diagrams"):
        shutil.copytree(ROOT / folder, tmp_path / folder)
    blocks = blocks_of(page)
    assert not [text for *_, text in blocks if SERVER.search(text)], "mark an example that names a server as not run"
    for language, file, text in blocks:
        if file:
            (tmp_path / file).write_text(text)
        else:
            RUNNERS[language](tmp_path, text)


def test_an_example_that_prints_something_else_is_caught(tmp_path):
    run_console(tmp_path, "$ printf 'took  12.5 s\\na\\nb\\n'\ntook 3 s\n...\n")
    with pytest.raises(AssertionError, match="but the page shows"):
        run_console(tmp_path, "$ echo PASS other\nPASS mine   ...\n")


def anchors_of(page):
    headings = re.findall(r"(?m)^#+ (.+)", BLOCK.sub("", page.read_text()))
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_every_link_on_the_page_leads_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#\s]*)#?([^)\s]*)\)", BLOCK.sub("", page.read_text())):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or target.suffix != ".md" or anchor in anchors_of(target), f"{path}#{anchor}"
