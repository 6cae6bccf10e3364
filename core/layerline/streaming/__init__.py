"""A model run a step at a time, on chunks as they arrive.

`layers` cuts a network into the stages of a `plan`. `eager` or `captured` makes a function of each stage, and a
`stepper` passes frames and state between those. `stream`, `streams` and `hypotheses` are views of a stepper.
"""
