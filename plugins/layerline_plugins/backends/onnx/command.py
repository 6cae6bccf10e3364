"""`core export`."""

from pathlib import Path

import click
from rich.filesize import decimal

import layerline
from layerline.files import refuse_input_as_output
from layerline.text import counted, printable


@click.command()
@click.argument("model")
@click.option("-o", "--output", metavar="FILE.onnx", required=True, help="The file to write.")
@click.option("--features", is_flag=True, help="Put the features into the graph, so that the file takes samples.")
@click.option(
    "--precision",
    type=click.Choice(["fp32", "bf16", "int8"], case_sensitive=False),
    default="fp32",
    show_default=True,
    help="bf16 halves the file. int8 quarters it, and is faster.",
)
@click.option("--tokens", metavar="FILE", help="The tokens file, for a model that holds none.")
@click.option("--dialect", metavar="NAME", help="The dialect, such as cpc or rasr.")
@click.option(
    "--input", metavar="SIZES", help="The input's shape in axis order; T and B are free.  [default: T,NFEAT,1,B]"
)
@click.option("--decoder", "of_decoder", is_flag=True, help="Export the model's decoder, and not its encoder.")
@click.option("--overwrite", is_flag=True, help="Replace the output if it exists.")
def export(
    model: str,
    output: str,
    features: bool,
    precision: str,
    tokens: str | None,
    dialect: str | None,
    input: str | None,
    of_decoder: bool,
    overwrite: bool,
) -> None:
    """Write a model folder or a checkpoint as an ONNX file, with time and the batch free.

    The file gets its name only after its results have been compared with PyTorch's.
    """
    # An earlier export may lie in the model's folder.
    inside = [path for path in Path(model).glob("*") if not path.name.lower().endswith((".onnx", ".onnx.data"))]
    for target in output, f"{Path(output).resolve()}.data":
        refuse_input_as_output(target, [model, tokens, *inside])

    from .exporting import export_model

    loaded = layerline.load(model, dialect, input=input)
    if of_decoder and not loaded.decoder:
        raise layerline.Error("the model has no decoder", place=model)
    if loaded.decoder and not of_decoder:
        layerline.warn("this is the model's encoder alone", place=output, help="--decoder exports the other half")
    loaded = loaded.decoder if loaded.decoder and of_decoder else loaded
    if not loaded.report.input.known:
        raise layerline.Error("it does not state its input; pass --input, such as T,80,1,B", place=model)
    written = export_model(loaded, output, precision=precision, features=features, tokens=tokens, overwrite=overwrite)
    lines = [f"{path}: {decimal(size)}" for path, size in written.files.items()]
    lines += [f"  {port.name}: {port.dtype} ({', '.join(map(str, port.sizes))})" for port in written.ports]
    lines += [f"  differs from PyTorch by {written.difference:.1e} at most, on {counted(written.lengths, 'length')}"]
    click.echo(printable("\n".join(lines)))
