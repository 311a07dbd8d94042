"""What a trial's result depends on beside its settings: models, plug-ins, a policy, and our own methods."""

import ast
import hashlib
import importlib.util
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from ral_ray.classifiers import CLASSIFIERS, VERSIONS
from ral_ray.classifiers.choices import choose
from ral_ray.config.classifier import AUTO
from ral_ray.config.trial import Method
from ral_ray.corpus.summary import CorpusSummary
from ral_ray.errors import is_users_file
from ral_ray.experiment.trials import model_key, model_sections
from ral_ray.features.revision import is_folder, revision
from ral_ray.rankers.ensemble import ranker_class
from ral_ray.strategies.registry import borrowed_keys, plugins_of, strategy_class
from ral_ray.util.plugins import is_plugin


def choices_of(method: Method, corpus: CorpusSummary) -> dict[str, dict[str, Any]]:
    """The settings of its classifiers that the corpus and the models settle."""
    choices = {}
    for name, given in zip(("classifier", "final_classifier"), method.classifiers, strict=False):
        before, after = given.model_dump(), choose(given, corpus.language, corpus.single_label).model_dump()
        choices[name] = {key: value for key, value in after.items() if value != before[key]}
    return choices


def origin_of(method: Method, earlier: Mapping[str, str]) -> dict[str, str]:
    """A hub model stays at the commit that `earlier` trials used. All else is taken as it is now."""
    origin = {f"method {method.strategy}": str(strategy_class(method.strategy).version)}
    origin |= {f"method {name}": str(ranker_class(name).version) for name in method.ranker_names}
    kinds = [classifier.kind for classifier in method.classifiers if classifier.kind in CLASSIFIERS]
    origin |= {f"method {kind}": str(VERSIONS[kind]) for kind in kinds}
    origin |= {f"plug-in {name}": code_digest(name) for name in plugins_of(method)}
    if policy := getattr(method.agent, "policy", None):
        origin[f"policy {policy}"] = _file_digest(Path(policy))
    elif (shipped := strategy_class(method.strategy).shipped_policy) and method.agent.learn:
        origin[f"policy of {method.strategy}"] = _file_digest(shipped)
    for section in model_sections(method.model_dump()):
        if section["model"] == AUTO:  # until the data has been read
            continue
        # What `model` means to a plug-in classifier is its own affair.
        if is_plugin(section.get("kind", "")) and not (
            is_folder(section["model"]) or "model" in borrowed_keys(method)
        ):
            continue
        key = model_key(section)
        stays = key in earlier and not is_folder(section["model"])
        origin[key] = earlier[key] if stays else revision(key.removeprefix("model "))
    return origin


def _file_digest(file: Path) -> str:
    return hashlib.sha256(file.read_bytes()).hexdigest()[:16]


def code_digest(plugin: str) -> str:
    """Changes with the class and with the user's code that it uses, but not with comments or other code."""
    module, _, name = plugin.partition(":")
    statements = _statements_behind(module, name.partition(".")[0], module.partition(".")[0], set())
    return hashlib.sha256("\n".join(sorted(set(statements))).encode()).hexdigest()[:16]


def _statements_behind(module: str, name: str, package: str, seen: set[tuple[str, str]]) -> Iterator[str]:
    """The top-level statements that give a name its value, and those behind the names in them. `*` is all."""
    if (module, name) in seen or not (found := _parse(module, package)):
        return
    seen.add((module, name))
    tree, parent = found
    for statement in tree.body:
        if name != "*" and not {name, "*"} & _names_set_by(statement):
            continue
        is_import = isinstance(statement, ast.Import | ast.ImportFrom)
        if not is_import:
            yield ast.unparse(statement)
        for node in ast.walk(statement):
            if isinstance(node, ast.Name):
                yield from _statements_behind(module, node.id, package, seen)
            elif isinstance(node, ast.Import | ast.ImportFrom):
                for alias in node.names:
                    if is_import and name != "*" and _bound_name(alias) not in (name, "*"):
                        continue
                    source, imported = alias.name, "*"
                    if isinstance(node, ast.ImportFrom):
                        source = importlib.util.resolve_name("." * node.level + (node.module or ""), parent)
                        imported = alias.name
                    yield f"{source}:{imported} as {alias.asname}"
                    yield from _statements_behind(source, imported, package, seen)
                    yield from _statements_behind(f"{source}.{imported}", "*", package, seen)


def _names_set_by(statement: ast.stmt) -> set[str]:
    if isinstance(statement, ast.ClassDef | ast.FunctionDef):
        return {statement.name}
    nodes = list(ast.walk(statement))
    if any(
        isinstance(node, ast.Name) and node.id == "__name__"
        for node in ast.walk(getattr(statement, "test", ast.Pass()))
    ):
        return set()
    names = {_bound_name(node) for node in nodes if isinstance(node, ast.alias)}
    # An assignment changes its targets; any other statement may change whatever it mentions.
    targets = getattr(statement, "targets", [statement])
    return names | {node.id for target in targets for node in ast.walk(target) if isinstance(node, ast.Name)}


def _bound_name(alias: ast.alias) -> str:
    return alias.asname or alias.name.partition(".")[0]


def _parse(module: str, package: str) -> tuple[ast.Module, str | None] | None:
    """The module without its docstrings, and its package, if it is the plug-in's or another of the user's."""
    top = module.partition(".")[0]
    try:
        home = importlib.util.find_spec(top)
        ours = top == package or (home and (home.origin is None or is_users_file(home.origin)))
        spec = importlib.util.find_spec(module) if ours else None
    except (ImportError, ValueError):  # a name in a module, and no module
        return None
    if not (spec and spec.origin and spec.origin.endswith(".py")):
        return None
    tree = ast.parse(Path(spec.origin).read_bytes())
    for node in ast.walk(tree):
        if isinstance(node, ast.Module | ast.ClassDef | ast.FunctionDef) and ast.get_docstring(node):
            node.body = node.body[1:]
    return tree, spec.parent
