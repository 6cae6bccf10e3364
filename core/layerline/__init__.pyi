from . import checks as checks
from .analysis.report import Report as Report
from .analysis.steps import Step as Step
from .analysis.timing import Timing as Timing
from .api import (
    build as build,
    check as check,
    check_text as check_text,
    load as load,
    parse as parse,
    read as read,
    rebuild as rebuild,
    register as register,
)
from .arrays.backend import ArrayBackend as ArrayBackend
from .backend import Backend as Backend
from .caching.stored import StoredProgram as StoredProgram
from .capturing.capture import capture as capture
from .capturing.formulas import Formula as Formula
from .capturing.program import Node as Node, Program as Program
from .contract.arguments import (
    Axis as Axis,
    Lines as Lines,
    Many as Many,
    NameIn as NameIn,
    NonNegative as NonNegative,
    Padding as Padding,
    Positive as Positive,
    Probability as Probability,
    Range as Range,
    Stride as Stride,
)
from .contract.faults import LayerError as LayerError, LayerWarning as LayerWarning
from .contract.join import Join as Join
from .contract.layer import Layer as Layer, Pointwise as Pointwise
from .contract.names import Reference as Reference
from .contract.reach import Reach as Reach, Window as Window
from .contract.shape import CHANNELS as CHANNELS, FEATURES as FEATURES, TIME as TIME, WIDTH as WIDTH, Shape as Shape
from .contract.sizes import Size as Size
from .contract.wiring import Wire as Wire, part_name as part_name
from .cpus import cpu_count as cpu_count
from .data.reader import ReaderSpec as ReaderSpec
from .diagnostics import Diagnostic as Diagnostic, Edit as Edit, Place as Place
from .errors import (
    ArchitectureError as ArchitectureError,
    ArchitectureWarning as ArchitectureWarning,
    Error as Error,
    InputError as InputError,
    PluginError as PluginError,
    UnknownNameError as UnknownNameError,
    describe as describe,
    warn as warn,
)
from .language.architecture import Architecture as Architecture
from .language.expansion.definitions import keywords_from as keywords_from
from .model.block import Block as Block
from .model.editing.changes import Changes as Changes, RebuildNote as RebuildNote
from .model.evaluation import Evaluation as Evaluation
from .model.frames import Frames as Frames
from .model.model import Model as Model, device_of as device_of
from .model.profiling import Profile as Profile, profile as profile
from .model.saving.dependencies import depend_on as depend_on
from .model.saving.saved import Importer as Importer, ImportNote as ImportNote, Saved as Saved
from .model.saving.weights_file import read_weights as read_weights
from .model.scaling import Scaling as Scaling
from .model.state import (
    Carried as Carried,
    Growing as Growing,
    Observed as Observed,
    Shared as Shared,
    State as State,
    positions_of as positions_of,
)
from .precompiled.model_cache import ModelCache as ModelCache
from .registries import activations as activations, backends as backends, layers as layers, readers as readers
from .registry.entry import Entry as Entry
from .registry.hooks import hookimpl as hookimpl, hookspec as hookspec, require_interface as require_interface
from .registry.plugins import Plugins as Plugins, default_plugins as default_plugins
from .registry.registry import Registry as Registry
from .runner.compiling import Runner as Runner, compile as compile
from .streaming.hypotheses import Hypotheses as Hypotheses
from .streaming.stream import Stream as Stream, stream as stream
from .streaming.streams import Streams as Streams, streams as streams
from .streaming.whole_step import capture_step as capture_step
