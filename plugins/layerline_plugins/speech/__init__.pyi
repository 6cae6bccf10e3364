from .decoding.beam_settings import Beam as Beam
from .decoding.decoder import Decoder as Decoder, Search as Search, decoders as decoders
from .decoding.forced_path import ForcedPath as ForcedPath, States as States
from .features.front_end import FrontEnd as FrontEnd, front_ends as front_ends
from .features.spectral import Features as Features
from .learning.task import SpeechTaskBuilder as SpeechTaskBuilder
from .live import LostSpeechError as LostSpeechError, Session as Session, Sessions as Sessions
from .losses import Loss as Loss
from .losses.attention import DecoderLoss as DecoderLoss
from .output.formats import subtitles as subtitles, write_subtitles as write_subtitles
from .segmenting.segmenter import (
    Segmenter as Segmenter,
    SegmenterSettings as SegmenterSettings,
    segmenters as segmenters,
)
from .settings import (
    FeatureSettings as FeatureSettings,
    SpecAugmentSettings as SpecAugmentSettings,
    SpeechSettings as SpeechSettings,
    TargetSettings as TargetSettings,
    speech_settings as speech_settings,
)
from .spelling.tokens import Tokens as Tokens
from .spelling.words import Segment as Segment
from .transcriber import Transcriber as Transcriber, decode as decode, transcribe as transcribe
from .transcript import Transcript as Transcript, Word as Word
