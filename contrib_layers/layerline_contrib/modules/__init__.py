"""The maths of the layers. Axis `a` of an architecture is dimension `3 - a` here."""
