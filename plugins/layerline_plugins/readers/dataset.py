"""A PyTorch dataset of rows, and the function that makes padded batches of them."""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import torch

from layerline.files import StrPath

from .basic import Reader, ReaderCompose
from .tables.reading import read_rows
from .tables.rows import Row, RowError, apply_reader


class Dataset(torch.utils.data.Dataset[Any]):
    """What `readers` make of each row of a CSV, TSV, JSON Lines or list file, or of rows already in memory."""

    def __init__(self, source: StrPath | Iterable[Mapping[str, Any]], readers: Reader | Iterable[Reader]) -> None:
        self.reader = readers if callable(readers) else ReaderCompose(readers)
        self.rows: Sequence[Mapping[str, Any]] = (
            read_rows(source, list(_columns(self.reader))) if isinstance(source, str | os.PathLike) else list(source)
        )

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, index: int) -> Any:
        row = self.rows[index]
        try:
            return apply_reader(self.reader, row)
        except RowError as error:
            place = row.place if isinstance(row, Row) else f"row {index}"
            raise error.at(place) from error.__cause__


def _columns(reader: Reader) -> Iterator[str]:
    if isinstance(reader, ReaderCompose):
        for part in reader.readers:
            yield from _columns(part)
    elif isinstance(column := getattr(reader, "input_key", None), str):
        yield column


def collate(samples: Sequence[Mapping[str, Any]], padding: float = 0) -> dict[str, Any]:
    """Samples as one batch. Arrays are padded at the end of their first dimension, and get a key `<name>_lengths`.

    Numbers become a tensor, and anything else a list.
    """
    batch: dict[str, Any] = {}
    for name in dict.fromkeys(name for sample in samples for name in sample):
        if not all(name in sample for sample in samples):
            raise RowError(f"only some samples of the batch have {name!r}")
        batch[name] = values = [sample[name] for sample in samples]
        if not all(map(_is_numeric, values)):
            continue
        tensors = [torch.as_tensor(value) for value in values]
        if len(shapes := {tensor.shape[1:] if tensor.dim() else None for tensor in tensors}) > 1:
            shown = " and ".join(sorted({str(tuple(tensor.shape)) for tensor in tensors})[:4])
            raise RowError(f"{name!r} may differ only in its first dimension, and has the shapes {shown}")
        if shapes == {None}:
            batch[name] = torch.stack(tensors)
        else:
            dtype = torch.cat([tensor[:0] for tensor in tensors]).dtype
            batch[name] = torch.nn.utils.rnn.pad_sequence([tensor.to(dtype) for tensor in tensors], True, padding)
            batch[f"{name}_lengths"] = torch.tensor([len(tensor) for tensor in tensors])
    return batch


def _is_numeric(value: Any) -> bool:
    if isinstance(value, np.ndarray | np.generic):
        return value.dtype.kind in "biufc"
    return isinstance(value, torch.Tensor | int | float)
