"""`core generate`."""

import re
import sys
from contextlib import suppress
from typing import TYPE_CHECKING, Any

import attrs
import click

import layerline
from layerline import Error
from layerline.cli.options import json_option, target_options
from layerline.runner.target import targets_of
from layerline.text import json_text

if TYPE_CHECKING:
    from ..generating import Generation, Generator

# These could drive the terminal. Tabs and line breaks are part of a text.
_CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f]")


@click.command()
@click.argument("model")
@click.argument("prompt", required=False)
@click.option("--chat", is_flag=True, help="Reply to PROMPT through the model's chat template.")
@click.option("--system", metavar="TEXT", help="The system message of the chat.")
@click.option("--max-tokens", type=click.IntRange(1), metavar="N", help="The most new tokens.  [default: 512]")
@click.option("--temperature", type=click.FloatRange(0), metavar="T", help="0 takes the likeliest token.")
@click.option("--top-k", type=click.IntRange(0), metavar="N", help="Draw among this many tokens; 0 for all.")
@click.option("--top-p", type=click.FloatRange(0, 1), metavar="P", help="Draw among the fewest with this chance.")
@click.option("--min-p", type=click.FloatRange(0, 1), metavar="P", help="The least chance, as a share of the best.")
@click.option("--repetition-penalty", type=click.FloatRange(0, min_open=True), metavar="X", help="1 for none.")
@click.option("--stop", metavar="TEXT", multiple=True, help="End before this text. It may be given several times.")
@click.option("--seed", type=int, metavar="N", help="Gives the same draws each time.")
@json_option
@target_options
def generate(model: str, prompt: str | None, chat: bool, system: str | None, as_json: bool, **options: Any) -> None:
    """Continue PROMPT with the language model MODEL, and print the text as it comes.

    Without PROMPT, it is read from standard input; at a terminal, --chat then starts a conversation. The model's own
    settings for sampling hold unless options replace them.
    """
    target = {name: options.pop(name) for name in ("backend", "device", "precision")}
    converses, is_chat = prompt is None and sys.stdin.isatty(), chat or system is not None
    if converses and (as_json or not is_chat):
        raise click.UsageError("give a PROMPT, or --chat without --json for a conversation")
    messages = [] if system is None else [{"role": "system", "content": system}]
    if not converses:
        prompt = _standard_input() if prompt in (None, "-") else prompt
    generator = _generator(layerline.load(model), **target)
    if prompt is None:
        _converse(generator, messages, options)
        return
    given = [*messages, {"role": "user", "content": prompt}] if is_chat else prompt
    if as_json:
        result = generator.generate(given, **options)
        click.echo(json_text(attrs.asdict(result)))
    else:
        _print_reply(generator, given, options)


def _generator(model: layerline.Model, backend: str, device: str, precision: str) -> "Generator":
    """Someone is waiting for the first word, so `auto` takes the backend that starts at once."""
    from ..generating import Generator

    first = next(targets_of(model, backend, device, precision, is_brief=True))
    name = first.kind.name if precision == "fp32" and backend == "auto" else backend
    return Generator(model, backend=name, device=first.device, precision=precision)


def _standard_input() -> str:
    try:
        text = sys.stdin.buffer.read().decode("utf-8-sig")
    except UnicodeDecodeError:
        raise Error("the prompt on standard input is not UTF-8 text") from None
    return text.replace("\r\n", "\n").removesuffix("\n")


def _print_reply(generator: "Generator", prompt: Any, options: dict[str, Any]) -> "Generation":
    def show(text: str) -> None:
        click.echo(_CONTROL.sub(lambda control: ascii(control[0])[1:-1], text), nl=False)

    result = generator.generate(prompt, **options, on_text=show)
    click.echo()
    if result.finish_reason == "length" and not options["max_tokens"]:
        click.echo(f"the text stops at the limit, after {len(result.tokens):,} tokens; see --max-tokens", err=True)
    return result


def _converse(generator: "Generator", messages: list[dict[str, str]], options: dict[str, Any]) -> None:
    with suppress(ImportError):
        import readline  # noqa: F401

    click.echo("Type a message. Ctrl-C stops a reply, and Ctrl-D ends the conversation.", err=True)
    while True:
        try:
            asked = [*messages, {"role": "user", "content": input("> ").strip()}]
        except (EOFError, KeyboardInterrupt):
            click.echo()
            return
        try:
            if asked[-1]["content"]:
                messages = [*asked, {"role": "assistant", "content": _print_reply(generator, asked, options).text}]
        except KeyboardInterrupt:
            click.echo()
