from .layers.attention.modules import SelfAttention as SelfAttention
from .layers.attention.rotary import Rotary as Rotary
from .layers.normalisation.modules import LayerNorm as LayerNorm, RMSNorm as RMSNorm
from .layers.transformer.keywords import AttentionLayer as AttentionLayer
from .layers.transformer.layer_drop import LayerDrop as LayerDrop
from .layers.weighted.modules import Convolution as Convolution, Linear as Linear, like as like
