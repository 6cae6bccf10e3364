"""`core export`."""

import glob
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click
from rich.filesize import decimal

import layerline
from layerline.files import refuse_input_as_output
from layerline.text import counted, printable

if TYPE_CHECKING:
    from .exporting import ExportResult


@click.command()
@click.argument("model")
@click.option("-o", "--output", metavar="PATH", required=True, help="The ONNX file, or the folder of another format.")
@click.option("--format", "form", metavar="NAME", default="onnx", show_default=True, help="Or transformers.")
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
@click.option(
    "--max-error",
    type=click.FloatRange(0, min_open=True),
    metavar="PERCENT",
    help="The error that a lower precision may have. More lets more of int8 run on integers.  [default: 10]",
)
@click.option("--step", is_flag=True, help="Export one step with its state, for a stream or for a decoder's search.")
@click.option("--encoder", "of_encoder", is_flag=True, help="Export only the encoder of a model with a decoder.")
@click.option("--decoder", "of_decoder", is_flag=True, help="Export only the decoder.")
@click.option("--overwrite", is_flag=True, help="Replace the output if it exists.")
def export(
    model: str,
    output: str,
    form: str,
    features: bool,
    precision: str,
    tokens: str | None,
    dialect: str | None,
    input: str | None,
    max_error: float | None,
    step: bool,
    of_encoder: bool,
    of_decoder: bool,
    overwrite: bool,
) -> None:
    """Write a model folder or a checkpoint as an ONNX file, with time and the batch free, or in another format.

    A decoder goes into FILE.decoder.onnx. The files get their names only after their results have been compared with
    PyTorch's.
    """
    if form.lower() != "onnx":
        _export_as(form.lower(), model, output, dialect, overwrite)
        return
    if of_encoder and of_decoder:
        raise click.UsageError("give --encoder or --decoder, or neither for both")
    stem = output[:-5] if output.lower().endswith(".onnx") else output
    # An earlier export may lie in the model's folder.
    inside = [path for path in Path(model).glob("*") if not path.name.lower().endswith((".onnx", ".onnx.data"))]
    for target in output, *map(str, Path(stem).parent.glob(f"{glob.escape(Path(stem).name)}.*.onnx")):
        for path in target, f"{Path(target).resolve()}.data":
            refuse_input_as_output(path, [model, tokens, *inside])

    from .exporting import exported
    from .metadata import metadata_of
    from .steps import exported_step

    loaded = layerline.load(model, dialect, input=input)
    if of_decoder and not loaded.decoder:
        raise layerline.Error("the model has no decoder", place=model)
    network = loaded.decoder if loaded.decoder and of_decoder else loaded
    if not network.report.input.known:
        raise layerline.Error("it does not state its input; pass --input, such as T,80,1,B", place=model)
    metadata = metadata_of(network, tokens, precision)
    if (cause := metadata.get("missing_decoder")) and not of_encoder:
        message = f"the model has its encoder alone, since {cause}"
        raise layerline.Error(message, place=model, help="--encoder exports that half")
    parts = [(network, output, metadata, features)]
    for name, part in () if of_encoder or of_decoder else loaded.parts.items():
        metadata[f"{name}_file"] = Path(f"{stem}.{name}.onnx").name
        parts.append((part, f"{stem}.{name}.onnx", metadata_of(part, None, precision), False))
    # Of a model with parts, the one that reads tokens takes the steps.
    steps_in = loaded.decoder or loaded.parts.get("predictor") if len(parts) > 1 else network
    stepped = steps_in if step else None
    if stepped is network and features:
        raise click.UsageError("--step takes frames, so it does not go with --features")
    options: dict[str, Any] = {
        "precision": precision,
        "most_error": max_error and max_error / 100,
        "overwrite": overwrite,
    }
    with ExitStack() as stack:
        results = [
            stack.enter_context(
                exported_step(part, path, entries, **options)
                if part is stepped
                else exported(part, path, entries, features=takes_samples, **options)
            )
            for part, path, entries, takes_samples in parts
        ]
    for result in results:
        click.echo(printable(_described(result, precision)))


def _export_as(form: str, model: str, output: str, dialect: str | None, overwrite: bool) -> None:
    context = click.get_current_context()
    for option in context.command.params:
        is_given = context.get_parameter_source(option.name or "") is not click.core.ParameterSource.DEFAULT
        if is_given and option.name not in ("model", "output", "form", "dialect", "overwrite"):
            raise click.UsageError(f"{option.opts[0]} is for ONNX files, and does not go with --format")
    write = layerline.default_plugins().registry("export_formats")[form]
    refuse_input_as_output(output, [model])
    click.echo(printable(write(layerline.load(model, dialect), output, overwrite=overwrite)))


def _described(result: "ExportResult", precision: str) -> str:
    lines = [f"{path}: {decimal(size)}" for path, size in result.files.items()]
    lines += [f"  {port.name}: {port.dtype} ({', '.join(map(str, port.sizes))})" for port in result.ports]
    difference = f"{result.difference:.1e} at most" if precision == "fp32" else f"{result.difference:.1%}"
    lines += [f"  differs from PyTorch by {difference}, on {counted(result.lengths, 'length')}"]
    if result.float_share:
        lines += [f"  {result.float_share:.1%} of the products compute in float32, since integers are too coarse there"]
    return "\n".join(lines)
