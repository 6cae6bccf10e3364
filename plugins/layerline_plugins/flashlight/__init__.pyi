from .archive import Archive as Archive
from .arrays import Array as Array
from .attention import attention_weights as attention_weights
from .lines import Line as Line
