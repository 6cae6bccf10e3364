"""The gallery's networks in plain PyTorch, on `(batch, time, features)`. Parameters are made in the lines' order."""

import torch
from torch import nn
from torch.nn import functional as F


class Attention(nn.Module):
    def __init__(self, d, heads, causal=False):
        super().__init__()
        self.q, self.k, self.v, self.o = (nn.Linear(d, d) for _ in range(4))
        self.heads, self.causal = heads, causal

    def forward(self, x, memory=None):
        memory = x if memory is None else memory
        mask = torch.ones(x.shape[1], memory.shape[1]).triu(1).bool() if self.causal else None
        y, _ = F.multi_head_attention_forward(
            *(own.transpose(0, 1) for own in (x, memory, memory)),
            *(x.shape[2], self.heads, None, torch.cat([self.q.bias, self.k.bias, self.v.bias])),
            *(None, None, False, 0, self.o.weight, self.o.bias),
            attn_mask=mask,
            use_separate_proj_weight=True,
            q_proj_weight=self.q.weight,
            k_proj_weight=self.k.weight,
            v_proj_weight=self.v.weight,
        )
        return y.transpose(0, 1)


class OverTime(nn.Sequential):
    def forward(self, x):
        return super().forward(x.mT).mT


def depthwise(d, kernel):
    return nn.Conv1d(d, d, kernel, padding=kernel // 2, groups=d)


def feed_forward(d, activation):
    return nn.Sequential(nn.LayerNorm(d), nn.Linear(d, 4 * d), activation, nn.Linear(4 * d, d))


def conv_bn(inputs, outputs, kernel, stride):
    return nn.Sequential(nn.Conv2d(inputs, outputs, kernel, stride, kernel // 2, bias=False), nn.BatchNorm2d(outputs))


class Basic(nn.Module):
    def __init__(self, inputs, outputs, stride):
        super().__init__()
        self.main = nn.Sequential(conv_bn(inputs, outputs, 3, stride), nn.ReLU(), conv_bn(outputs, outputs, 3, 1))
        self.shortcut = conv_bn(inputs, outputs, 1, stride) if stride > 1 else nn.Identity()

    def forward(self, x):
        return F.relu(self.main(x) + self.shortcut(x))


def resnet18():
    """It takes images, `(batch, 3, width, height)`."""
    sizes = [(64, 64, 1), (64, 128, 2), (128, 256, 2), (256, 512, 2)]
    stages = [block for a, b, stride in sizes for block in (Basic(a, b, stride), Basic(b, b, 1))]
    head = nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(512, 1000)
    return nn.Sequential(conv_bn(3, 64, 7, 2), nn.ReLU(), nn.MaxPool2d(3, 2, 1), *stages, *head)


class GPT2(nn.Module):
    def __init__(self, d, layers, tokens):
        super().__init__()
        self.tokens, self.positions = nn.Embedding(tokens, d), nn.Embedding(1024, d)
        self.branches = nn.ModuleList()
        for _ in range(layers):
            self.branches.append(nn.Sequential(nn.LayerNorm(d), Attention(d, d // 64, causal=True)))
            self.branches.append(feed_forward(d, nn.GELU("tanh")))
        self.norm = nn.LayerNorm(d)

    def forward(self, ids):
        x = self.tokens(ids) + self.positions.weight[: ids.shape[1]]
        for branch in self.branches:
            x = x + branch(x)
        return self.norm(x) @ self.tokens.weight.T


class LlamaBlock(nn.Module):
    def __init__(self, d, heads):
        super().__init__()
        self.heads, self.norm1 = heads, nn.RMSNorm(d, 1e-6)
        self.q, self.k, self.v, self.o = (nn.Linear(d, size, bias=False) for size in (d, d // 3, d // 3, d))
        self.norm2 = nn.RMSNorm(d, 1e-6)
        self.up, self.gate = (nn.Linear(d, d * 8 // 3, bias=False) for _ in range(2))
        self.down = nn.Linear(d * 8 // 3, d, bias=False)

    def forward(self, x):
        size = x.shape[2] // self.heads
        q, k, v = (own(self.norm1(x)).unflatten(2, (-1, size)).transpose(1, 2) for own in (self.q, self.k, self.v))
        angles = torch.arange(x.shape[1])[:, None] * 1e5 ** (-torch.arange(0, size, 2) / size)
        q, k = (torch.view_as_real(torch.complex(*y.chunk(2, 3)) * (1j * angles).exp()).flatten(3) for y in (q, k))
        y = F.scaled_dot_product_attention(q, k.repeat_interleave(3, 1), v.repeat_interleave(3, 1), is_causal=True)
        x = x + self.o(y.transpose(1, 2).flatten(2))
        return x + self.down(F.silu(self.gate(self.norm2(x))) * self.up(self.norm2(x)))


class Llama(nn.Module):
    def __init__(self, d, heads, layers, tokens):
        super().__init__()
        self.tokens = nn.Embedding(tokens, d)
        self.blocks = nn.Sequential(*(LlamaBlock(d, heads) for _ in range(layers)), nn.RMSNorm(d, 1e-6))

    def forward(self, ids):
        return self.blocks(self.tokens(ids)) @ self.tokens.weight.T


class EBranchformerLayer(nn.Module):
    def __init__(self, d):
        super().__init__()
        self.attend = nn.Sequential(nn.LayerNorm(d), Attention(d, 4))
        self.widen = nn.Sequential(nn.LayerNorm(d), nn.Linear(d, 4 * d), nn.GELU())
        self.gate = nn.Sequential(nn.LayerNorm(2 * d), OverTime(depthwise(2 * d, 15)))
        self.narrow, self.mix, self.merge = nn.Linear(2 * d, d), OverTime(depthwise(2 * d, 15)), nn.Linear(2 * d, d)
        self.feed, self.norm = feed_forward(d, nn.SiLU()), nn.LayerNorm(d)

    def forward(self, x):
        value, gate = self.widen(x).chunk(2, -1)
        both = torch.cat([self.narrow(value * self.gate(gate)), self.attend(x)], -1)
        x = x + self.merge(both + self.mix(both))
        return self.norm(x + self.feed(x))


class Strided(nn.Conv2d):
    """A convolution over time and all the features, whose kernel has the features first."""

    def __init__(self, features, d, kernel, stride):
        super().__init__(1, d, (features, kernel), (1, stride), (0, kernel // 2))

    def forward(self, x):
        return super().forward(x.mT[:, None])[:, :, 0].mT


class EBranchformer(nn.Module):
    def __init__(self, d):
        super().__init__()
        self.front = Strided(80, d, 7, 4)
        self.layers = nn.Sequential(*(EBranchformerLayer(d) for _ in range(6)))
        self.head = nn.Linear(d, 29)

    def early(self, x):
        return self.head(self.layers[:3](self.front(x)))

    def forward(self, x):
        return self.head(self.layers(self.front(x)))


def causal(inputs, outputs, kernel, stride=1):
    return nn.Sequential(nn.ConstantPad1d((kernel - 1, 0), 0), nn.Conv1d(inputs, outputs, kernel, stride), nn.ELU())


class Denoiser(nn.Module):
    def __init__(self):
        super().__init__()
        sizes = [(1, 24), (48, 48), (96, 96)]
        self.down = nn.ModuleList(nn.ModuleList([causal(a, b, 3), causal(b, 2 * b, 4, 2)]) for a, b in sizes)
        self.middle = causal(192, 192, 3)
        self.up = nn.ModuleList(causal(3 * width, width, 3) for width in (96, 48, 24))
        self.last = nn.Conv1d(24, 1, 1)

    def forward(self, noisy):
        x, skips = noisy.mT, []
        for keep, halve in self.down:
            skips.append(keep(x))
            x = halve(skips[-1])
        x = self.middle(x)
        for up, skip in zip(self.up, reversed(skips), strict=True):
            x = up(torch.cat([x.repeat_interleave(2, 2)[..., : skip.shape[2]], skip], 1))
        return noisy + self.last(x).mT


class GatedStack(nn.Module):
    def __init__(self, d=64, layers=10):
        super().__init__()
        self.first, self.layers = nn.Conv1d(1, d, 1), nn.ModuleList()
        for i in range(layers):
            gate, signal = (nn.Conv1d(d, d, 2, dilation=2**i) for _ in range(2))
            residual = [nn.Conv1d(d, d, 1)] if i < layers - 1 else []
            self.layers.append(nn.ModuleList([gate, signal, nn.Conv1d(d, 2 * d, 1), *residual]))
        self.last = nn.Conv1d(2 * d, 256, 1)

    def forward(self, x):
        x, total = self.first(x.mT), 0
        for gate, signal, skip, *residual in self.layers:
            past = F.pad(x, (gate.dilation[0], 0))
            gated = signal(past).tanh() * gate(past).sigmoid()
            total = total + skip(gated)
            x = x + residual[0](gated) if residual else x
        return self.last(total.relu()).mT


class ConformerBlock(nn.Module):
    def __init__(self, d):
        super().__init__()
        self.first, self.attend = feed_forward(d, nn.SiLU()), nn.Sequential(nn.LayerNorm(d), Attention(d, 4))
        over_time = OverTime(depthwise(d, 31), nn.BatchNorm1d(d), nn.SiLU())
        self.convolve = nn.Sequential(nn.LayerNorm(d), nn.Linear(d, 2 * d), nn.GLU(), over_time, nn.Linear(d, d))
        self.second, self.norm = feed_forward(d, nn.SiLU()), nn.LayerNorm(d)

    def forward(self, x):
        x = x + self.first(x) / 2
        x = x + self.attend(x)
        x = x + self.convolve(x)
        return self.norm(x + self.second(x) / 2)


class Conformer(nn.Module):
    def __init__(self, d):
        super().__init__()
        self.front = nn.Sequential(Strided(80, d, 3, 2), nn.ReLU(), OverTime(nn.Conv1d(d, d, 3, 2, 1)))
        self.blocks = nn.Sequential(*(ConformerBlock(d) for _ in range(16)), nn.Linear(d, 29))

    def forward(self, x):
        x = self.front(x)
        angles = torch.arange(x.shape[1])[:, None] * 10000 ** (-torch.arange(0, x.shape[2], 2) / x.shape[2])
        return self.blocks(x + torch.cat([angles.sin(), angles.cos()], 1))


class Branches(nn.Module):
    def __init__(self, d, kernel):
        super().__init__()
        self.norm, self.attend, self.convolve = nn.LayerNorm(d), Attention(d, d // 64), OverTime(depthwise(d, kernel))
        self.merge, self.feed = nn.Linear(2 * d, d), feed_forward(d, nn.GELU())

    def forward(self, x):
        normed = self.norm(x)
        x = x + self.merge(torch.cat([self.convolve(normed), self.attend(normed)], -1))
        return x + self.feed(x)


def specified_example(d):
    return nn.Sequential(nn.Linear(80, d), *(Branches(d, 7 + 8 * (i // 4)) for i in range(12)), nn.Linear(d, 29))
