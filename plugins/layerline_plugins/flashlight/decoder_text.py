"""The architecture of the decoder that Flashlight builds for a sequence-to-sequence criterion."""

import attrs

from layerline import Plugins

from .writing import ours

ATTENTIONS = ("content", "keyvalue", "multi", "multikv", "multisplit", "multikvsplit")


@attrs.frozen(kw_only=True)
class DecoderShape:
    """`blocks` is the number of transformer blocks, or 0 for the RNN, which has `rounds` of `layers` GRUs."""

    size: int
    classes: int
    attention: str
    heads: int = 1
    is_scaled: bool = True
    has_window: bool = False
    rounds: int = 1
    layers: int = 1
    feeds_input: bool = False
    blocks: int = 0
    context: int = 0
    dropout: float = 0
    layerdrop: float = 0

    @property
    def has_values(self) -> bool:
        return self.attention == "keyvalue" or "kv" in self.attention

    def text(self, plugins: Plugins) -> str:
        words = {word: ours(word, plugins) for word in ("ADD", "ATT", "FROM", "SLICE")}
        lines = [
            "# From the previous tokens and the encoder's output to the scores of the next token.",
            f".let NLABEL {self.classes}",
            f".let H {self.size}",
            f".input @memory {'2*H' if self.has_values else 'H'},S,B,1",
            *([".input @window 4,T,B,1"] if self.has_window else []),
            *([".input @fed H,T,B,1  # the last round's context at the step before"] if self.feeds_input else []),
            "",
            ".def ATTEND keys values" + (" window" if self.has_window else ""),
            *(f"  {line}" for line in self._attention_lines()),
            ".end",
            "",
            "@tokens E H NLABEL+1  # the last row starts a sentence",
            *self._memory_lines(),
            *self._body_lines(),
            "@scores L H NLABEL",
        ]
        return "".join(f"{line.format_map(words)}\n" for line in lines)

    def _attention_lines(self) -> list[str]:
        options = [f"heads={self.heads}"] if self.attention.startswith("multi") else []
        options += ([] if self.is_scaled else ["scale=1"]) + (["window=window"] if self.has_window else [])
        if self.attention in ("content", "keyvalue"):
            return [" ".join(["@context {ATT} keys values", *options]), "{ADD} @in"]
        maps = ["{FROM} keys", "@key L H H", "{FROM} values", "@value L H H", "{FROM} @in", "@query L H H"]
        attend = ["{ATT} keys values"] if "split" in self.attention else [*maps, "{ATT} @key @value"]
        return [*attend[:-1], " ".join([attend[-1], *options]), "@context L H H", "{ADD} @in"]

    def _memory_lines(self) -> list[str]:
        halves = [
            "{FROM} @memory",
            "@keys {SLICE} 0 0 H",
            "{FROM} @memory",
            "@values {SLICE} 0 H 2*H",
            "{FROM} @tokens",
        ]
        return [*(halves if self.has_values else []), *(["{ADD} @fed"] if self.feeds_input else [])]

    def _body_lines(self) -> list[str]:
        attend = f"@attend ATTEND {'@keys @values' if self.has_values else '@memory @memory'}"
        attend += " @window" if self.has_window else ""
        if self.blocks:
            block = f"  @block TR H 4*H 4 {self.context} {self.dropout:g} {self.layerdrop:g} causal=1"
            return [f".for i {self.blocks}", block, ".end", attend]
        cells = f"  @gru GRU H H {self.layers} dropout={self.dropout:g}"
        fed = [f".output @attend[{self.rounds - 1}].context"] if self.feeds_input else []
        return [f".for i {self.rounds}", "  RO 0 2 1 3", cells, "  RO 0 2 1 3", f"  {attend}", ".end", *fed]
