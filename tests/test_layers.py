import ast
from pathlib import Path

SOURCE = Path(__file__).parents[1] / "bot"
LAYERS = [
    *("__init__", "model", "hosts", "metrics", "classify", "config", "triage", "render", "settings", "scanner", "logs"),
    *("github", "ci", "inputs", "preview", "store", "server", "install", "demo", "cli", "__main__"),
]
PURE = ("model", "triage", "render")
IMPURE = {"aiohttp", "asyncio", "os", "socket", "sqlalchemy", "time"}


def imports():
    """Each file's path within the package, with the dotted name of everything that it imports."""
    for path in SOURCE.rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.Import):
                yield from ((path.relative_to(SOURCE), alias.name.split(".")) for alias in node.names)
            elif isinstance(node, ast.ImportFrom) and not node.level:
                yield path.relative_to(SOURCE), node.module.split(".")


def layer(path):
    return path.parts[0].removesuffix(".py")


def test_imports_point_one_way():
    inner = [(path, name[1]) for path, name in imports() if name[0] == "bot" and name[1:]]
    assert [(str(path), used) for path, used in inner if LAYERS.index(used) > LAYERS.index(layer(path))] == []


def test_the_pure_packages_touch_no_network_or_database():
    assert [(str(path), name) for path, name in imports() if layer(path) in PURE and name[0] in IMPURE] == []
