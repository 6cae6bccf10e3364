from .config import Config as Config
from .exporting.exporter import export_to_transformers as export_to_transformers
from .exporting.lines import Lines as Lines
from .families.attention import attention_line as attention_line, attention_settings as attention_settings
from .families.language_models import (
    read_language_model as read_language_model,
    write_language_model as write_language_model,
)
from .family import Family as Family, Written as Written
from .repository import Repository as Repository
from .template import filled as filled
from .tokenizing.tokenizer import Vocabulary as Vocabulary, vocabulary_of as vocabulary_of
from .weights import renamed as renamed
