"""Text: experts, state-space steps, generating and embedding, each as times from one run.

python tests/benchmarks/text_speed.py [--parts experts mamba generating embedding] [--rounds 5]
"""

import argparse
import random
import statistics
import time
from functools import partial

from measuring import heading, print_table, use_threads

SMOLLM, MINILM = "HuggingFaceTB/SmolLM2-135M-Instruct", "sentence-transformers/all-MiniLM-L6-v2"
BACKENDS = "torch", "onnxruntime"


def medians(jobs, rounds):
    """The jobs take turns, after a round to warm up. One that gives a float has timed itself."""
    seconds = {name: [] for name in jobs}
    for _ in range(rounds + 1):
        for name, job in jobs.items():
            start, result = time.perf_counter(), job()
            seconds[name].append(result if isinstance(result, float) else time.perf_counter() - start)
    return {name: statistics.median(times[1:]) for name, times in seconds.items()}


def built(line):
    import layerline

    return layerline.build(layerline.parse(line, input="512,T,B,1")).eval()


def experts(rounds):
    import torch

    import layerline

    def job(count, backend, frames):
        run, x = layerline.compile(built(f"MOE 512 1024 {count} 2"), backend), torch.randn(max(64, frames), 512).numpy()
        return lambda: [run.rows(chunk) for chunk in x.reshape(-1, frames, 512)]

    table = []
    for backend in BACKENDS:
        for frames in 1, 64, 2048:
            times = medians({count: job(count, backend, frames) for count in (4, 16)}, rounds)
            each = [f"{1000 * seconds / max(1, 64 // frames):.2f}" for seconds in times.values()]
            table.append((backend, f"{frames:,}", *each, f"{times[16] / times[4]:.2f}"))
    print_table(("backend", "frames", "4 experts, ms", "16 experts, ms", "ratio"), table)


def mamba(rounds):
    import torch

    import layerline

    def steps(rows, position):
        rows = rows.restarted()
        for chunk in torch.randn(1, position, 512).split(500, dim=1):
            rows.push(chunk)
        start, frame = time.perf_counter(), torch.randn(1, 1, 512)
        for _ in range(100):
            rows.push(frame)
        return time.perf_counter() - start

    table = []
    for backend in BACKENDS:
        rows = layerline.Hypotheses(built("MAMBA2 512 16"), backend=backend)
        times = medians({position: partial(steps, rows, position) for position in (100, 4000)}, rounds)
        table.append(
            (backend, *(f"{10 * seconds:.2f}" for seconds in times.values()), f"{times[4000] / times[100]:.2f}")
        )
    print_table(("backend", "at 100, ms", "at 4,000, ms", "ratio"), table)


def generating(rounds):
    import torch
    import transformers

    import layerline
    from layerline_plugins.text import Generator

    model, tokens, chat = layerline.load(f"hf:{SMOLLM}"), 64, [{"role": "user", "content": "Why is the sky blue?"}]
    theirs = transformers.AutoModelForCausalLM.from_pretrained(SMOLLM, dtype=torch.float32)
    tokenizer = transformers.AutoTokenizer.from_pretrained(SMOLLM)
    prompt = tokenizer.apply_chat_template(chat, add_generation_prompt=True, return_tensors="pt")
    jobs, starts = {"transformers": partial(theirs.generate, **prompt, max_new_tokens=tokens)}, {}
    for backend in BACKENDS:
        for precision in "fp32", "int8":
            start, name = time.perf_counter(), f"{backend}, {precision}"
            jobs[name] = partial(
                Generator(model, backend=backend, precision=precision).generate, chat, max_tokens=tokens
            )
            jobs[name](max_tokens=1)
            starts[name] = f"{time.perf_counter() - start:.1f}"
    counts = {name: len(job().tokens) if name in starts else tokens for name, job in jobs.items()}
    table = [
        (name, f"{counts[name] / seconds:.0f}", starts.get(name, "")) for name, seconds in medians(jobs, rounds).items()
    ]
    print_table(("", "tokens a second", "to the first token, s"), table)


def embedding(rounds):
    import torch
    import transformers

    import layerline
    from layerline_plugins.text import embed

    rng, words = (
        random.Random(0),
        ["the", "a", "heron", "river", "stood", "grey", "over", "in", "fish", "waits", "long", "quiet", "morning"],
    )
    texts = [" ".join(rng.choices(words, k=rng.randint(3, 60))) for _ in range(500)]
    model, theirs = layerline.load(f"hf:{MINILM}"), transformers.AutoModel.from_pretrained(MINILM)
    tokenizer, by_length = transformers.AutoTokenizer.from_pretrained(MINILM), sorted(texts, key=len)

    @torch.no_grad()
    def sorted_batches():
        for start in range(0, len(texts), 32):
            theirs(**tokenizer(by_length[start : start + 32], padding=True, return_tensors="pt"))

    jobs = {"transformers": sorted_batches}
    jobs |= {f"torch, {precision}": partial(embed, model, texts, precision=precision) for precision in ("fp32", "int8")}
    print_table(("", "texts a second"), [(name, f"{len(texts) / s:.0f}") for name, s in medians(jobs, rounds).items()])


def main():
    parts = {part.__name__: part for part in (experts, mamba, generating, embedding)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--parts", nargs="+", choices=parts, default=list(parts))
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--threads", type=int, default=2)
    options = parser.parse_args()
    use_threads(options.threads)
    print(heading(options.threads))
    for name in options.parts:
        print(f"\n{name}\n")
        parts[name](options.rounds)


if __name__ == "__main__":
    main()
