"""Compares gbdt/_core.pyi with the extension module, which mypy cannot inspect."""

import ast
import re
from pathlib import Path

import pytest

import gbdt
from gbdt import _core
from tests.support.subprocesses import run_python

STUB = ast.parse((Path(gbdt.__file__).parent / "_core.pyi").read_text("utf-8"))
STUB_CLASSES = {node.name: node for node in STUB.body if isinstance(node, ast.ClassDef)}


def get_declarations(scope):
    """Maps each name that a module or class of the stub declares to its syntax node."""
    declarations = {}
    for node in scope.body:
        if isinstance(node, ast.FunctionDef | ast.ClassDef):
            declarations[node.name] = node
        elif isinstance(node, ast.AnnAssign):
            declarations[node.target.id] = node
        elif isinstance(node, ast.Assign):
            declarations[node.targets[0].id] = node
    return declarations


def format_stub_parameters(function):
    """Returns the parameter list without annotations, such as "a, *, b=None"."""
    arguments = ast.parse(ast.unparse(function)).body[0].args  # a copy
    for argument in (*arguments.posonlyargs, *arguments.args, *arguments.kwonlyargs):
        argument.annotation = None
    return ast.unparse(arguments)


def parse_bound_parameters(name, docstring):
    """Returns the parameter list of each overload in a pybind11 docstring, in the stub's format."""
    parameter_lists = []
    for signature in re.findall(rf"^(?:\d+\. )?{name}\((.*)\) -> ", docstring, re.MULTILINE):
        text, replacement_count = signature, 1
        while replacement_count:  # removes the commas inside annotations
            text, replacement_count = re.subn(r"\[[^\[\]]*\]", "", text)
        parameter_lists.append(re.sub(r": [^,=]*", "", text).replace("= ", "="))
    return parameter_lists


def is_property(node):
    decorator_names = map(ast.unparse, getattr(node, "decorator_list", []))
    return isinstance(node, ast.AnnAssign) or "property" in decorator_names


def check_function(node, docstring):
    parameter_lists = parse_bound_parameters(node.name, docstring)
    assert set(parameter_lists) == {format_stub_parameters(node)}, node.name


def test_module_names_match():
    assert get_declarations(STUB).keys() == {name for name in vars(_core) if name[0] != "_"}


def test_function_parameters_match():
    for node in STUB.body:
        if isinstance(node, ast.FunctionDef):
            check_function(node, getattr(_core, node.name).__doc__)


@pytest.mark.parametrize("class_name", STUB_CLASSES)
def test_class_members_match(class_name):
    bound_class = getattr(_core, class_name)
    declarations = get_declarations(STUB_CLASSES[class_name])
    declarations.pop("__init__", None)  # see test_constructor_parameters_match
    if hasattr(bound_class, "__members__"):
        stub_values = {name: ast.literal_eval(node.value) for name, node in declarations.items()}
        assert stub_values == {name: int(value) for name, value in bound_class.__members__.items()}
        return
    bound_names = {name for name in vars(bound_class) if name[0] != "_" or name == "__len__"}
    assert declarations.keys() == bound_names
    for name, node in declarations.items():
        member = getattr(bound_class, name)
        assert isinstance(member, property) == is_property(node), name
        if not is_property(node):
            check_function(node, member.__doc__)


def test_constructor_parameters_match():
    """Loads the module without the package, because gbdt._runtime.native replaces `__init__`."""
    code = f"""
        from importlib.util import module_from_spec, spec_from_file_location
        core = module_from_spec(spec_from_file_location("_core", {_core.__file__!r}))
        core.__spec__.loader.exec_module(core)
        print({{name: getattr(core, name).__init__.__doc__ for name in {list(STUB_CLASSES)}}})
    """
    for class_name, docstring in ast.literal_eval(run_python(code)).items():
        if constructor := get_declarations(STUB_CLASSES[class_name]).get("__init__"):
            check_function(constructor, docstring)
        elif not hasattr(getattr(_core, class_name), "__members__"):
            assert parse_bound_parameters("__init__", docstring) == [], class_name
