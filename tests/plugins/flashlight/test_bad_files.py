"""Cut, altered, foreign and oversized checkpoints."""

import pytest

import layerline
from checkpoint_writer import Module, linear, listed, pack, plain, save, sequential, values
from support import DATA

LINEAR = (DATA / "cases" / "l.bin").read_bytes()


def refusal(path, data=None):
    if data is not None:
        path.write_bytes(data)
    with pytest.raises(layerline.Error) as caught:
        layerline.load(path)
    assert str(caught.value).startswith(f"{path}: error: ")
    return str(caught.value)


def test_every_cut_is_refused_with_the_kind_of_file_and_the_byte(tmp_path):
    for length in range(len(LINEAR)):
        message = refusal(tmp_path / "cut.bin", LINEAR[:length])
        assert "reading stopped at byte" in message and "it seems to be" in message
        assert length < 4 or ("cut short" in message and "a Flashlight network" in message)


def test_the_message_names_the_class_that_was_being_read(tmp_path):
    assert "of 300, in fl::Sequential" in refusal(tmp_path / "cut.bin", LINEAR[:300])


def test_a_vast_array_is_refused_before_it_is_allocated(tmp_path):
    sizes, vast = pack("4qiQ", 5, 12, 1, 1, 0, 240), pack("4qiQ", 2**20, 2**20, 1, 1, 0, 2**42)
    assert sizes in LINEAR
    message = refusal(tmp_path / "net.bin", LINEAR.replace(sizes, vast))
    assert "an array of 4,398,046,511,104 bytes should follow" in message


@pytest.mark.parametrize(
    ("module", "cause"),
    [
        (linear(3, 2, weight=values(2, 3)), "the settings call for weights of (3, 2)"),
        (linear(3, 2, weight=values(3, 2, dtype="int32")), "must be floating-point numbers"),
        (Module("fl::ReLU", parameters=(values(2),)), "call for 0 parameters, not 1"),
        (Module("fl::\x1b[2J"), "is not the name of a class"),
        (Module("my::Gate"), "no installed plugin imports the class my::Gate"),
        (plain("Dropout", "d", float("nan")), "its network is not valid"),
    ],
)
def test_faults(tmp_path, module, cause):
    message = refusal(save(tmp_path / "net.bin", sequential(module)))
    assert cause in message and "\x1b" not in message


def test_a_module_that_holds_itself(tmp_path):
    network = sequential()
    network.children.append(network)
    assert "holds itself" in refusal(save(tmp_path / "net.bin", network))


def test_deep_nesting_also_through_shared_pointers(tmp_path):
    levels = [plain("ReLU")]
    for _ in range(100):
        levels.append(sequential(levels[-1]))
    for network in (levels[-1], sequential(*levels)):
        assert "nested deeper than the limit" in refusal(save(tmp_path / "net.bin", network))


def test_a_small_file_that_stands_for_a_billion_layers(tmp_path):
    network = plain("ReLU")
    for _ in range(30):
        network = sequential(network, network)
    assert "more than the limit of 200,000 modules" in refusal(save(tmp_path / "net.bin", network))


def test_a_small_file_that_stands_for_many_copies_of_its_weights(tmp_path):
    network = sequential(*[linear(500, 500)] * 10_000)
    assert "would have to be copied" in refusal(save(tmp_path / "net.bin", network))


def test_a_small_file_that_stands_for_very_many_weights_or_very_long_lines(tmp_path):
    deep = Module("fl::RNN", (pack("4i?f", 1, 1, 256, 0, False, 0),), (values(1024),), bases=())
    assert "more than the limit" in refusal(save(tmp_path / "net.bin", sequential(*[deep] * 50_000)))
    wide = Module("fl::Padding", (listed("ii", [(1, 1)] * 5000) + pack("d", 0),))
    assert "more than 64 values" in refusal(save(tmp_path / "net.bin", sequential(*[wide] * 50_000)))
