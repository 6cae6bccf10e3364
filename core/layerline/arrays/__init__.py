"""The kit for backends on an array library: tensor operations, the ATen table, and an interpreter for programs."""
