"""Run an imported model on an input `x` that Flashlight ran too, and compare with its output `y`."""

import sys

import numpy as np
import torch

import layerline

model, flashlight = layerline.load(sys.argv[1]), np.load(sys.argv[2])
with torch.no_grad():
    y = model(torch.from_numpy(flashlight["x"])).numpy()
print(f"output of {y.shape}, which differs from Flashlight's by at most {np.abs(y - flashlight['y']).max():.1e}")
