"""`fewdims peek`: how a file will be read, or what a model holds."""

import click

import fewdims as fd
from fewdims import io

from .command import command
from .large import is_long
from .outputs import Outputs
from .reading import Source, reading_options
from .recipe import as_options, recipe_of


@command()
@click.option("--json", is_flag=True, help="Print the result as JSON.")
@reading_options()
def peek(source: Source, json: bool) -> None:
    """Show how a file will be read, or what a model holds."""
    from fewdims.reports.peek import describe_data, describe_model

    if source.file.lower().endswith(".fdm") or io.is_archive(source.file):
        model = fd.load(source.file)
        recipe = recipe_of(model)
        findings = describe_model(model, recipe, as_options(recipe.get("reading", {})))
    else:
        only_head = is_long(source.file)
        findings = describe_data(source.head(preview=True) if only_head else source.preview(), only_head)
    Outputs(json=json).deliver(findings)
