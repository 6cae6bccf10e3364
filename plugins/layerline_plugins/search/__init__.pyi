from .arrays import log_softmax as log_softmax, on_host as on_host
from .filters import (
    BadWords as BadWords,
    Filter as Filter,
    NoRepeatedRun as NoRepeatedRun,
    RepetitionPenalty as RepetitionPenalty,
    Sampling as Sampling,
    Suppressed as Suppressed,
)
from .loop import (
    Sentence as Sentence,
    Steps as Steps,
    best_sentence as best_sentence,
    leading_sentences as leading_sentences,
)
from .prefixes import PrefixScores as PrefixScores
