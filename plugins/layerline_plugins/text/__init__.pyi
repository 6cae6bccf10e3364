from .embedding import embed as embed
from .generating import Generation as Generation, Generator as Generator, generate as generate
from .scoring import perplexity as perplexity
