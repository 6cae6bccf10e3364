"""A fine-tuning update of wav2vec2-base in `core train`, beside transformers' model with the same optimiser.

    python tests/benchmarks/tuning_speed.py [--updates N] [--profile]

They take turns on the same batches of 8 digits. transformers gets its batches ready padded, and neither masks time
nor drops layers, since `core train` does not. Needs ../shared.
"""

import argparse
import contextlib
import io
import itertools
import statistics
import tempfile
import time
from pathlib import Path

from measuring import SHARED, heading, print_table, use_threads

MODEL = "facebook/wav2vec2-base-960h"


def ours(folder, *flags):
    from layerline_plugins.flashlight.flags.jobs.job import job_from
    from layerline_plugins.flashlight.flags.parsing.reading import read_flags
    from layerline_plugins.training.loop.processes import Processes
    from layerline_plugins.training.loop.run_folder import RunFolder
    from layerline_plugins.training.preparation import prepare

    given = [f"--init=hf:{MODEL}", f"--train={SHARED / 'digits' / 'train.lst'}", "--epochs=1", "--skipbad", *flags]
    return prepare(job_from(read_flags(given), None), RunFolder(folder), Processes())


def theirs(batches):
    import torch
    import transformers

    model = transformers.Wav2Vec2ForCTC.from_pretrained(MODEL, apply_spec_augment=False, layerdrop=0.0).train()
    model.freeze_feature_encoder()
    parameters = [own for own in model.parameters() if own.requires_grad]
    optimiser = torch.optim.AdamW(parameters, 1e-5, weight_decay=0, fused=True)
    for batch in batches:
        loss = model(batch.x[:, :, 0], labels=batch.targets).loss
        loss.backward()
        torch.nn.utils.clip_grad_norm_(parameters, 1.0)
        optimiser.step()
        optimiser.zero_grad()
        yield loss.item()


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--updates", type=int, default=10)
    parser.add_argument("--profile", action="store_true", help="add the operations of ours that take longest")
    options = parser.parse_args()
    use_threads(2)

    import torch

    with tempfile.TemporaryDirectory() as folder, contextlib.redirect_stderr(io.StringIO()):
        plain, mixed = ours(Path(folder, "plain")), ours(Path(folder, "mixed"), "--fl_amp_use_mixed_precision")
        batches = list(itertools.islice(plain.training.shuffled(plain.settings.seed, 1), options.updates + 1))
        loops = {"transformers": theirs(batches), "core train": plain.updates(), "core train, bf16": mixed.updates()}
        times = {name: [] for name in loops}
        for _, (name, loop) in itertools.product(batches, loops.items()):
            start = time.perf_counter()
            next(loop)
            times[name].append(time.perf_counter() - start)
        for loop in list(loops.values())[1:] if options.profile else ():
            with torch.profiler.profile() as profile:
                next(loop), next(loop)
            print(profile.key_averages().table(sort_by="self_cpu_time_total", row_limit=14))
    means = {name: statistics.mean(own[1:]) for name, own in times.items()}
    rows = [(name, f"{own:.2f}", f"{own / means['transformers']:.2f}") for name, own in means.items()]
    print_table((heading(2), "seconds an update", "to transformers"), rows)


if __name__ == "__main__":
    main()
