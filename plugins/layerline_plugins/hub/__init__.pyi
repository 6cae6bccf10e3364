from .config import Config as Config
from .repository import Repository as Repository
from .template import filled as filled
from .weights import renamed as renamed
