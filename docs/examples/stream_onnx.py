import numpy as np
import onnxruntime

TYPES = {"tensor(float)": np.float32, "tensor(int64)": np.int64}


class Step:
    """Runs a file of `core export --step` on `rows` utterances of up to `room` frames."""

    def __init__(self, path, rows=1, room=1000):
        self.session, self.position = onnxruntime.InferenceSession(path), 0
        self.outputs = [port.name for port in self.session.get_outputs()]
        self.has_last = any(port.name == "last" for port in self.session.get_inputs())
        self.state, sizes = {}, {"batch": rows, "room": room}
        for port in self.session.get_inputs():
            if f"next.{port.name}" in self.outputs:
                shape = [sizes.get(size, 0) if isinstance(size, str) else size for size in port.shape]
                self.state[port.name] = np.zeros(shape, TYPES[port.type])

    def push(self, frames, last=False, **others):  # (rows, time, features)
        numbers = {"position": self.position, "last": last} if self.has_last else {"position": self.position}
        inputs = {name: np.array(number, np.int64) for name, number in numbers.items()}
        results = self.session.run(None, {"input": frames, **inputs, **self.state, **others})
        self.state = {name: results[self.outputs.index(f"next.{name}")] for name in self.state}
        self.position += frames.shape[1]
        return results[0]
