"""The mutants of the reference's in-memory path: what Cosmic Ray's operators make of it, and each statement deleted.

The source is first stripped of annotations and written one statement to a line. So no mutant changes only a type, and
each has a name that outlives edits elsewhere in its file.
"""

import ast
import textwrap
import warnings
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import zip_longest
from pathlib import Path

from cosmic_ray import plugins
from cosmic_ray.ast import ast_nodes, get_ast
from cosmic_ray.mutating import mutate_code

_OPERATORS = [kind() for kind in map(plugins.get_operator, sorted(plugins.operator_names())) if not kind.arguments()]
_DELETED = (ast.Expr, ast.Assign, ast.AugAssign, ast.Delete, ast.Raise, ast.Return)


@dataclass(frozen=True)
class Mutant:
    name: str
    """`module.function: the line => what it became`."""
    file: str
    source: str


def mutants(package: Path) -> Iterator[Mutant]:
    names = Counter[str]()
    for file in sorted(package.glob("*.py")):
        if file.stem.startswith(("__", "redis")):
            continue
        source = ast.unparse(_Untyped().visit(ast.parse(file.read_text())))
        lines = source.splitlines()
        for place, node in _units(ast.parse(source), file.stem):
            first = min(each.lineno for each in (node, *getattr(node, "decorator_list", ()))) - 1
            text = textwrap.dedent("\n".join(lines[first : node.end_lineno])) + "\n"
            for changed in filter(_is_python, dict.fromkeys((*_operated(text), *_deleted(text)))):
                names[name := f"{place}: {_difference(text, changed)}"] += 1
                unit = textwrap.indent(changed, " " * node.col_offset)
                whole = "\n".join((*lines[:first], unit, *lines[node.end_lineno :]))
                yield Mutant(name + f" ({names[name]})" * (names[name] > 1), file.name, whole)


class _Untyped(ast.NodeTransformer):
    def visit_arg(self, node: ast.arg) -> ast.AST:
        node.annotation = None
        return node

    def visit_FunctionDef(self, node: ast.FunctionDef) -> ast.AST:
        node.returns, node.type_params = None, []
        return self.generic_visit(node)

    def visit_AnnAssign(self, node: ast.AnnAssign) -> ast.AST:
        node.annotation = ast.Name("object")
        return node

    def visit_Expr(self, node: ast.Expr) -> ast.AST:
        return ast.Pass() if isinstance(node.value, ast.Constant) else node


def _units(scope: ast.Module | ast.ClassDef, place: str) -> Iterator[tuple[str, ast.stmt]]:
    """Cosmic Ray parses anew for every mutant, so it is given one function at a time."""
    for node in scope.body:
        if isinstance(node, ast.ClassDef):
            yield from _units(node, f"{place}.{node.name}")
        else:
            yield f"{place}.{node.name}" if isinstance(node, ast.FunctionDef) else place, node


def _operated(text: str) -> Iterator[str]:
    nodes = list(ast_nodes(get_ast(text)))
    for operator in _OPERATORS:
        sites = [site for node in nodes for site in operator.mutation_positions(node)]
        yield from (mutate_code(text, operator, occurrence) for occurrence in range(len(sites)))


def _deleted(text: str) -> Iterator[str]:
    lines, unit = text.splitlines(), ast.parse(text).body[0]
    for node in ast.walk(unit) if isinstance(unit, ast.FunctionDef) else ():
        if isinstance(node, _DELETED):
            yield "\n".join((*lines[: node.lineno - 1], " " * node.col_offset + "pass", *lines[node.lineno :]))


def _is_python(text: str) -> bool:
    """Cosmic Ray takes the star of a signature or an unpacking for a multiplication."""
    try:
        with warnings.catch_warnings(action="ignore"):
            return bool(compile(text, "mutant", "exec"))
    except SyntaxError:
        return False


def _difference(text: str, changed: str) -> str:
    pairs = zip_longest(text.splitlines(), changed.splitlines(), fillvalue="")
    return " => ".join(" ".join(line.split()) for line in next(pair for pair in pairs if pair[0] != pair[1]))
