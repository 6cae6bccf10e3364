from .arrays import joined as joined, log_softmax as log_softmax, on_host as on_host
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
from .transducer import PREDICTED as PREDICTED, GreedyLabels as GreedyLabels, Label as Label, Transducer as Transducer
from .transducer_beam import beam_labels as beam_labels
