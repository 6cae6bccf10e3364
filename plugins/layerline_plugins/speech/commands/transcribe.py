"""`core transcribe` and `core test`. torch is imported only when one of them runs."""

import math
import sys
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any

import attrs
import click

import layerline
from layerline import Error
from layerline.text import counted, json_text, printable

from ..output.formats import SUBTITLES, Format, line_of
from ..output.writing import Output, chosen_format, exit_if_failed, output_options, printing_errors
from ..transcript import Transcript
from .live import print_live
from .options import FlagsCommand, files_read, model_options, options_from
from .progress import audio_progress
from .workers import Transcribe, shared_work

if TYPE_CHECKING:
    from ..audio.recordings import Recording
    from ..emissions.speech_model import SpeechModel
    from ..pipeline import Pipeline
    from ..spelling.scoring import ErrorRates


@click.command(cls=FlagsCommand)
@click.argument("model")
@click.argument("inputs", metavar="AUDIO_OR_LIST...", nargs=-1, required=True)
@click.option("--timestamps", is_flag=True, help="Print id, start, end and word, one word a line.")
@click.option("--stream", is_flag=True, help="Print each word as soon as it is certain, or each sentence as it ends.")
@click.option(
    "--pcm", type=click.IntRange(100, 384_000), metavar="RATE", help="The input is bare 16-bit samples of one channel."
)
@click.option("--beside", is_flag=True, help="Write each recording's subtitles beside it, under its name.")
@output_options("text")
@model_options
def transcribe(
    model: str,
    inputs: tuple[str, ...],
    timestamps: bool,
    stream: bool,
    pcm: int | None,
    beside: bool,
    form: str | None,
    output: str | None,
    overwrite: bool,
    as_json: bool,
    **rest: Any,
) -> None:
    """Print id<TAB>text for each recording, or write subtitles.

    MODEL is a model folder, a checkpoint or hf:OWNER/NAME. The rest are sound files, folders, lists or tables of them,
    or - for standard input. Decoding is greedy unless --lexicon or --lm asks for the beam search.
    """
    has_file = bool(rest["flagsfile"])
    options, form = options_from(rest), chosen_format(form, as_json, output, "srt" if beside else "text")
    if stream and (form != "text" or output):
        raise click.UsageError("--stream does not go with --json, --format, --output or --beside")
    if beside and (output or form not in SUBTITLES):
        raise click.UsageError("--beside writes srt or vtt, and does not go with --output")

    from ..assembling import open_model, pipeline_for, streams_words
    from ..audio.recordings import recordings_in

    def prepared() -> "tuple[Pipeline, list[Recording]]":
        pipeline = pipeline_for(open_model(model, options), options)
        return pipeline, [attrs.evolve(own, pcm_rate=pcm) for own in recordings_in(inputs, pipeline.column_names)]

    def transcribed(some: "Sequence[Recording]") -> Iterator[Transcript]:
        if not sys.stderr.isatty() or (sys.stdout.isatty() and not (output or beside)):
            yield from transcripts(pipeline, some)
            return
        with audio_progress(some) as advance:
            for recording, transcript in zip(
                some, transcripts(attrs.evolve(pipeline, on_progress=advance), some), strict=True
            ):
                advance(recording, math.inf)
                yield transcript

    with shared_work(prepared) as transcripts:
        pipeline, recordings = prepared()
        if has_file:
            _say_which_decoder(pipeline)
        if stream:
            exit_if_failed(
                print_live(pipeline, recordings, timestamps, streams_words(pipeline, options)), len(recordings)
            )
        else:
            written, read = Format(form, timestamps, options["channel"]), files_read(model, options, *inputs)
            Output(written, output, overwrite, read, [model, options, pcm], beside).write(recordings, transcribed)


@click.command(cls=FlagsCommand)
@click.argument("model")
@click.argument("path", metavar="LIST")
@click.option("--show", is_flag=True, help="Also print id, reference and transcript of each wrong utterance.")
@model_options
def test(model: str, path: str, show: bool, as_json: bool, **rest: Any) -> None:
    """Print the word and token error rates of MODEL on LIST, in percent.

    MODEL is a model folder, a checkpoint or hf:OWNER/NAME. Decoding is greedy unless --lexicon or --lm asks for the
    beam search. A classifier gets its error rate on a table, and a language model its perplexity on texts or chats.
    """
    options = options_from(rest)

    from ..assembling import open_model, pipeline_for
    from ..audio.recordings import listed_in

    def prepared(opened: "SpeechModel") -> "tuple[Pipeline, list[Recording]]":
        pipeline = pipeline_for(opened, options, spells=True)
        return pipeline, listed_in(path, pipeline.column_names, with_text=True)

    with shared_work(lambda: prepared(open_model(model, options))) as transcripts:
        opened = open_model(model, options)
        if opened.has_columns:
            _test_on_columns(opened.module, path, as_json)
            return
        pipeline, recordings = prepared(opened)
        if not any(recording.reference for recording in recordings):
            raise Error("it has no transcripts to compare with; core transcribe needs none", place=path)
        _say_which_decoder(pipeline)
        rates, wrong = _score(pipeline, recordings, transcripts)
    failed = len(recordings) - rates.utterances
    if as_json:
        counts = attrs.asdict(rates, recurse=False, filter=lambda field, _: field.type is int)
        figures = {"wer": rates.wer, "ter": rates.ter} if rates.utterances else {"wer": None, "ter": None}
        details = {"failed": failed, "decoder": pipeline.decoder_name, **({"wrong": wrong} if show else {})}
        click.echo(json_text({**figures, **counts, **details}))
    elif rates.utterances:
        for utterance in wrong if show else ():
            click.echo(line_of(*utterance.values()), nl=False)
        click.echo(f"WER {rates.wer:.2f}%  ({counted(rates.word_errors, 'error')} in {counted(rates.words, 'word')})")
        click.echo(
            f"TER {rates.ter:.2f}%  ({counted(rates.token_errors, 'error')} in {counted(rates.tokens, 'token')})"
        )
    exit_if_failed(failed, len(recordings))


def _say_which_decoder(pipeline: "Pipeline") -> None:
    advice = "; --greedy decodes without it" if pipeline.decoder_name == "beam" else ""
    name = {"beam": "the beam search", "greedy": "greedy"}.get(pipeline.decoder_name, pipeline.decoder_name)
    click.echo(printable(f"decoder: {name}{advice}"), err=True)


def _score(
    pipeline: "Pipeline", recordings: "list[Recording]", transcribe: Transcribe
) -> "tuple[ErrorRates, list[dict[str, str]]]":
    from ..spelling.scoring import ErrorRates, words_of

    rates, wrong = ErrorRates(pipeline.targets), []
    references = _references(pipeline, recordings)
    transcripts = printing_errors(map(_as_scored, transcribe(pipeline, recordings)), [])
    with click.progressbar(transcripts, len(recordings), file=sys.stderr, hidden=not sys.stderr.isatty()) as progress:
        for reference, transcript in zip(references, progress, strict=True):
            if not transcript.error:
                before = rates.word_errors
                rates.add(reference, words_of(transcript), transcript.letters, transcript.language)
                if rates.word_errors > before:
                    wrong.append({"id": transcript.id, "reference": reference, "text": transcript.text})
    return rates, wrong


def _as_scored(transcript: Transcript) -> Transcript:
    """The words that a decoder lost count as errors, since leaving the recording out would flatter the model."""
    if not transcript.is_partial:
        return transcript
    layerline.warn(f"the decoder gives no text for a part of {transcript.id}, whose words count as errors")
    return attrs.evolve(transcript, error=None)


def _references(pipeline: "Pipeline", recordings: "list[Recording]") -> list[str]:
    """The transcripts as the model would spell them, with one warning if some can never be matched."""
    from ..spelling.targets import SpellingError
    from ..spelling.typed_text import normalised_words

    targets, references, faults = pipeline.targets, [], []
    for recording in recordings:
        text = recording.reference or ""
        references.append(" ".join(text.split() if targets.settings.punctuates else normalised_words(targets, text)))
        try:
            targets.encode(references[-1])
        except SpellingError as error:
            faults.append((recording.place, error))
    if faults and targets.are_phones and not targets.lexicon:
        named = pipeline.settings.lexicon_file
        advice = "give --lexicon with --greedy" + (f"; the model was trained with {named}" if named else "")
        raise Error("the tokens are phones, so the transcripts need a lexicon to be spelled", help=advice)
    # Word pieces spell through a lexicon, which a greedy test may go without.
    if faults and (targets.lexicon or targets.settings.tokenizer or not targets.settings.word_pieces):
        place, first = faults[0]
        layerline.warn(f"{first}; such words count as errors, in {counted(len(faults), 'line')}", place=place)
    return references


def _test_on_columns(model: "layerline.Model", path: str, as_json: bool) -> None:
    from .tables import figures_on_columns

    context = click.get_current_context()
    target = {name: context.params[name] for name in ("backend", "device", "precision")}
    for name in context.params.keys() - {"model", "path", "as_json", "dialect", *target}:
        if context.get_parameter_source(name) is not click.core.ParameterSource.DEFAULT:
            raise click.UsageError(f"--{name} is for speech models, and this one reads columns of a table")
    figures = figures_on_columns(model, path, target)
    lines = (
        f"{name} {value:.4g}" if isinstance(value, float) else f"{name} {value}" for name, value in figures.items()
    )
    click.echo(json_text(figures) if as_json else "\n".join(lines))
