"""Selects the class members that the API reference documents."""

import inspect
from functools import cached_property
from typing import Any

import griffe

PACKAGE_NAMES = {"bagging", "gbdt", "stacking"}


class CollectMethods(griffe.Extension):
    """Replaces a class's members with the methods and properties that this project defines for it.

    Griffe's default inspection has two problems. It documents a dataclass field with the docstring
    of its default value's type, such as `str`. It also raises `CyclicAliasError` for a class whose
    `__module__` is the public package while its methods belong to a private module.
    """

    def on_class_members(self, *, node: Any, cls: griffe.Class, agent: Any, **kwargs: Any) -> None:
        cls.members.clear()
        for name, member in inspect.getmembers(node.obj):
            function, labels = unwrap_property(member)
            package_name = (getattr(function, "__module__", None) or "").partition(".")[0]
            if inspect.isroutine(function) and package_name in PACKAGE_NAMES:
                agent.handle_function(griffe.ObjectNode(function, name, parent=node), labels)


def unwrap_property(member: Any) -> tuple[Any, set[str]]:
    """Returns a property's getter, or any other member unchanged, with its Griffe labels."""
    if isinstance(member, property):
        return member.fget, {"property"}
    if isinstance(member, cached_property):
        return member.func, {"property"}
    return member, {"classmethod"} if inspect.ismethod(member) else set()
