from .basic import LambdaReader as LambdaReader, ReaderCompose as ReaderCompose, ScalarReader as ScalarReader
from .dataset import Dataset as Dataset, collate as collate
from .paths import ArrayReader as ArrayReader, AudioReader as AudioReader
from .sound.audio import audio_blocks as audio_blocks, audio_seconds as audio_seconds, channel_blocks as channel_blocks
from .sound.channels import Mixer as Mixer
from .sound.track import AudioError as AudioError
from .stretches import Stretch as Stretch, stretch_of as stretch_of
from .tables.corpora import table_in as table_in
from .tables.lists import SOUND_SUFFIXES as SOUND_SUFFIXES, file_named_in as file_named_in, find_file as find_file
from .tables.reading import is_list as is_list, read_rows as read_rows
from .tables.rows import (
    Header as Header,
    MissingFileError as MissingFileError,
    Row as Row,
    RowError as RowError,
    apply_reader as apply_reader,
    cell as cell,
    cell_error as cell_error,
    quoted_names as quoted_names,
)
from .text import TextReader as TextReader, split_text as split_text
