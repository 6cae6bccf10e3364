from .basic import LambdaReader as LambdaReader, ReaderCompose as ReaderCompose, ScalarReader as ScalarReader
from .dataset import Dataset as Dataset, collate as collate
from .paths import ArrayReader as ArrayReader, AudioReader as AudioReader
from .pictures import ImageReader as ImageReader
from .sound.audio import audio_blocks as audio_blocks
from .sound.track import AudioError as AudioError
from .stretches import Stretch as Stretch
from .tables.corpora import table_in as table_in
from .tables.reading import read_rows as read_rows
from .tables.rows import Header as Header, Row as Row, RowError as RowError, cell as cell
from .text import TextReader as TextReader
