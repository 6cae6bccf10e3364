"""The standard keywords, in a folder for each kind.

`keywords` has the arguments, shapes and reach, and imports no torch. `modules` has the maths, where axis `a` of an
architecture is dimension `3 - a`.
"""
