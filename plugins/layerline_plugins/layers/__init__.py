"""The standard keywords: their arguments, shapes and reach. Nothing here imports torch until a module is built."""
