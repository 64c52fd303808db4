"""Exports a model as an ONNX graph that computes in float64."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import onnx


def export_onnx(graph: dict[str, Any]) -> "onnx.ModelProto":
    """Convert the result of `Model._to_graph`. docs/exchange.md lists the inputs and outputs."""
    try:
        import onnx  # noqa: F401
    except ImportError as error:
        raise ImportError("to_onnx needs the onnx package: pip install onnx") from error
    from gbdt._export.onnx.nodes import convert_graph

    return convert_graph(graph)
