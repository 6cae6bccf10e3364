"""Which value a variable has when a run starts from a model."""

import layerline


def test_an_edited_let_replaces_the_value_that_the_model_was_saved_with(work):
    text = work.read("network.arch").replace("C 16 16 3 1 -1", ".for i LAYERS\nC 16 16 3 1 -1\n.end")
    work.write("network.arch", f".let LAYERS 1\n{text}")
    refusal = work.refusal("--set=LAYRES=2")
    assert "--set=LAYRES=2 names LAYRES, which the network does not have; it has LAYERS" in refusal
    work.train("--set=DROP=0,LAYERS=2", "--iter=1")
    for default, rounds in ((1, 2), (3, 3)):
        work.write("network.arch", f".let LAYERS {default}\n{text}")
        work.train("--init=run/last", f"--rundir=tuned{default}", "--iter=1")
        layers = layerline.load(f"tuned{default}/last").architecture.layers
        assert [layer.token for layer in layers].count("C") == 1 + rounds


def test_an_input_that_was_overridden_stays_so(work):
    work.write("network.arch", ".input T,1,NFEAT,B\n" + work.read("network.arch"))
    work.train("--input=T,NFEAT,1,B", "--iter=1")
    work.train("--init=run/last", "--rundir=tuned", "--iter=1")
    assert str(layerline.load("tuned/last").report.input) == "(T, 12, 1, B)"
