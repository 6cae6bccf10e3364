"""The maths of the standard keywords. Axis `a` of an architecture is dimension `3 - a` here."""
