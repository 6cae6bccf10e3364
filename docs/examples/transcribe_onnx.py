"""python transcribe_onnx.py FILE.onnx AUDIO.wav, for a file from `core export --features`. It needs no torch."""

import itertools
import json
import sys
import wave

import numpy as np
import onnxruntime

session = onnxruntime.InferenceSession(sys.argv[1])
facts = session.get_modelmeta().custom_metadata_map
with wave.open(sys.argv[2]) as audio:
    if (audio.getframerate(), audio.getsampwidth()) != (int(facts["sample_rate"]), 2):
        sys.exit(f"the audio must have 16 bits, at {facts['sample_rate']} Hz")
    samples = np.frombuffer(audio.readframes(-1), "<i2").reshape(-1, audio.getnchannels()).mean(1) / 32768

tokens = json.loads(facts["tokens"])
scores = session.run(None, {"samples": samples[None].astype(np.float32)})[0].reshape(-1, len(tokens))

if facts["criterion"] == "asg":  # the best path also counts the transitions, which are [to, from]
    transitions = np.array(json.loads(facts["transitions"]))
    for t in range(1, len(scores)):
        scores[t] += (scores[t - 1] + transitions).max(1)
    for t in range(len(scores) - 1, 0, -1):
        scores[t - 1] += transitions[scores[t].argmax()]

repeats = {f"<{count}>": count for count in range(1, int(facts["replabel"]) + 1)}
spoken = []
for index, _ in itertools.groupby(scores.argmax(1)):
    if str(index) != facts.get("blank"):
        spoken += spoken[-1:] * repeats[tokens[index]] if tokens[index] in repeats else [tokens[index]]
print(*"".join(spoken).replace(facts["word_separator"], " ").split())
