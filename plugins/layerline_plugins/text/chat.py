"""Chats: their messages, and a model's template for them, which is data and so runs in Jinja's sandbox."""

import datetime
import json
import os
import sys
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from types import FrameType
from typing import Any, NoReturn

import jinja2
import jinja2.ext
import jinja2.sandbox

from layerline import Error, describe
from layerline.text import shortened

from ..training.tasks.tokenizer import SavedTokenizer

Message = Mapping[str, Any]
ASSISTANT = "assistant"

_ROLES = {"human": "user", "gpt": ASSISTANT, "model": ASSISTANT, "bot": ASSISTANT}
_KNOWN_ROLES = ("system", "developer", "user", ASSISTANT, "tool", "ipython")
_MOST_SECONDS, _LONGEST_VALUE = 5, 2**26
_MARK = "\U000f0000reply\U000f0000"


class ChatError(Error):
    """The messages are no chat, or the template refuses them."""


def checked_messages(chat: object) -> list[dict[str, Any]]:
    """A list of messages, each with a `role` and a `content` that is text. ShareGPT's `from` and `value` do too."""
    if not (isinstance(chat, list | tuple) and chat and all(isinstance(message, Mapping) for message in chat)):
        raise ChatError('a chat must be a list of messages, each like {"role": "user", "content": "Hello"}')
    messages = []
    for number, message in enumerate(chat, 1):
        role = str(message.get("role", message.get("from"))).strip().lower()
        content = message.get("content", message.get("value"))
        if isinstance(content, list) and all(isinstance(part, Mapping) and "text" in part for part in content):
            content = "".join(str(part["text"]) for part in content)
        if (role := _ROLES.get(role, role)) not in _KNOWN_ROLES:
            raise ChatError(f"message {number} has the role {shortened(role)!r}, not system, user or assistant")
        if not isinstance(content, str):
            raise ChatError(f"message {number} must have a content that is text")
        others = {key: value for key, value in message.items() if key not in ("from", "value")}
        messages.append(others | {"role": role, "content": content})
    return messages


class ChatTemplate:
    """Renders chats as transformers does."""

    def __init__(self, tokenizer: SavedTokenizer) -> None:
        if not tokenizer.chat_template:
            raise Error("the model has no chat template, so it takes plain text and no chat")
        self._tokens = {f"{role}_token": text for role, text in tokenizer.named_tokens.items()}
        with _guarded():
            self._template = _Sandbox().from_string(tokenizer.chat_template)

    def rendered(self, messages: Sequence[Message], *, asks_for_reply: bool) -> str:
        with _guarded():
            return self._template.render(
                messages=messages, add_generation_prompt=asks_for_reply, tools=None, documents=None, **self._tokens
            )

    def with_replies(self, messages: Sequence[Message]) -> tuple[str, list[range]]:
        """The text of a whole chat, and the places in it of what the assistant says."""
        text, replies = self.rendered(messages, asks_for_reply=False), []
        for index in (index for index, message in enumerate(messages) if message["role"] == ASSISTANT):
            marked = [*messages[:index], {**messages[index], "content": _MARK}, *messages[index + 1 :]]
            before, mark, after = self.rendered(marked, asks_for_reply=False).partition(_MARK)
            # A template may set part of a reply, such as its reasoning, before the place of the rest.
            start = len(os.path.commonprefix([before, text]))  # noqa: RUF071
            if not mark or not text.endswith(after) or start > len(text) - len(after):
                raise ChatError(f"message {index + 1} cannot be found in the text that the model's template makes")
            replies.append(range(start, len(text) - len(after)))
        return text, replies


class _GenerationTag(jinja2.ext.Extension):
    """Some templates mark the replies with `{% generation %}`, which adds no text."""

    tags = {"generation"}  # noqa: RUF012

    def parse(self, parser: jinja2.parser.Parser) -> list[jinja2.nodes.Node]:
        next(parser.stream)
        return parser.parse_statements(("name:endgeneration",), drop_needle=True)


class _Sandbox(jinja2.sandbox.ImmutableSandboxedEnvironment):
    """The sandbox keeps a template from Python. This also keeps its arithmetic from making huge values."""

    intercepted_binops = frozenset(("+", "*", "**"))

    def __init__(self) -> None:
        super().__init__(trim_blocks=True, lstrip_blocks=True, extensions=[_GenerationTag, jinja2.ext.loopcontrols])
        self.filters["tojson"] = _as_json
        self.globals |= {
            "raise_exception": _refuse,
            "strftime_now": lambda form: datetime.datetime.now().strftime(form),
        }

    def call_binop(self, context: Any, operator: str, left: Any, right: Any) -> Any:
        a, b = (
            abs(x) if isinstance(x, int) else len(x) if isinstance(x, str | list | tuple) else 1 for x in (left, right)
        )
        if (a + b if operator == "+" else a * b if operator == "*" else a ** min(b, 64)) > _LONGEST_VALUE:
            raise ValueError("it makes a value that is too large")
        return super().call_binop(context, operator, left, right)


def _as_json(value: object, ensure_ascii: bool = False, **options: Any) -> str:
    return json.dumps(value, ensure_ascii=ensure_ascii, **options)


def _refuse(message: object) -> NoReturn:
    raise ChatError(f"the model's chat template refuses the chat: {shortened(str(message), 200)}")


@contextmanager
def _guarded() -> Iterator[None]:
    """Report a template's faults, and stop one that would never end. Tracing holds for this thread alone."""
    deadline, earlier = time.thread_time() + _MOST_SECONDS, sys.gettrace()

    def trace(frame: FrameType, event: str, argument: object) -> Any:
        if frame.f_code.co_filename != "<template>":
            return None
        if time.thread_time() > deadline:
            raise TimeoutError(f"it takes more than {_MOST_SECONDS} seconds")
        return trace

    sys.settrace(trace)
    try:
        yield
    except ChatError:
        raise
    except Exception as error:
        raise Error(f"the model's chat template fails: {shortened(describe(error), 200)}") from None
    finally:
        sys.settrace(earlier)
