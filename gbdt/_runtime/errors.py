"""The exception for invalid input. csrc/python/module.cpp converts the core's InputError to it."""

from typing import Any, Literal, NamedTuple

from gbdt._runtime.pickling import set_module


class MessageField(NamedTuple):
    """A part of an error message that callers can read and replace."""

    name: Literal["argument", "row_index", "column_index", "model_name"]
    value: str | int
    text: str  # the form of `value` in the message


def mark_argument(name: str) -> MessageField:
    """The name of the invalid argument or parameter, which starts the message."""
    return MessageField("argument", name, name)


def mark_row(row_index: Any) -> MessageField:
    """`row_index` may be a NumPy integer."""
    return MessageField("row_index", int(row_index), str(row_index))


@set_module("gbdt")
class InputError(ValueError):
    """Invalid data, an invalid parameter or an invalid model file.

    Each attribute is None unless the message names it. Some checks raise a plain `ValueError`, so
    catch that to handle all invalid input.

    Attributes
    ----------
    argument : str or None
        The name of the invalid argument or parameter, such as "y_val" or "learning_rate".
    row_index : int or None
        The zero-based index of the invalid row. For batched `X`, it is relative to the batch.
    column_index : int or None
        The zero-based index of the invalid column of `X`, in the model's column order.
    """

    # Unpickling calls this with the joined message, and then restores `_parts` from `__dict__`.
    def __init__(self, *parts: str | MessageField) -> None:
        self._parts = parts
        super().__init__(self._join_parts())

    @property
    def argument(self) -> str | None:
        name: str | None = self._get_field_value("argument")
        return name

    @property
    def row_index(self) -> int | None:
        index: int | None = self._get_field_value("row_index")
        return index

    @property
    def column_index(self) -> int | None:
        index: int | None = self._get_field_value("column_index")
        return index

    def _replace_fields(self, **values: str | int) -> None:
        """Sets the named fields and their text in the message. Absent fields are ignored."""
        self._parts = tuple(
            MessageField(part.name, values[part.name], str(values[part.name]))
            if isinstance(part, MessageField) and part.name in values
            else part
            for part in self._parts
        )
        self.args = (self._join_parts(),)

    def _get_field_value(self, name: str) -> Any:
        fields = (part for part in self._parts if isinstance(part, MessageField))
        return next((field.value for field in fields if field.name == name), None)

    def _join_parts(self) -> str:
        return "".join(
            part.text if isinstance(part, MessageField) else str(part) for part in self._parts
        )
