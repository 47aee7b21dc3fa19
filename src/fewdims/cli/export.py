"""`fewdims export`."""

from typing import Literal

import click

import fewdims as fd

from .command import Input, Output, command, say
from .options import choice_option


@command()
@click.argument("model_file", metavar="MODEL", type=Input())
@click.option("-o", "--output", type=Output(".onnx"), required=True, help="The .onnx file to write.")
@choice_option("--dtype", ["float64", "float32"], "That of the input and the outputs.")
def export(model_file: str, output: str, dtype: Literal["float64", "float32"]) -> None:
    """Convert a saved model to ONNX, to serve it without fewdims.

    Its prediction must be a linear map or a nearest centre. Its scaling and reduction come with it.
    """
    try:
        graph = fd.to_onnx(fd.load(model_file), output, dtype=dtype).graph
    except ImportError as error:
        raise click.ClickException(str(error)) from error
    from onnx.helper import tensor_dtype_to_np_dtype

    for heading, values in ("Input", graph.input), ("Output", graph.output):
        for value in values:
            tensor = value.type.tensor_type
            kind = tensor_dtype_to_np_dtype(tensor.elem_type).name.replace("object", "string")
            shape = " × ".join(str(axis.dim_param or axis.dim_value) for axis in tensor.shape.dim)
            click.echo(f"{heading} {value.name}: {kind}, {shape}")
    say(f"Wrote {output}")
