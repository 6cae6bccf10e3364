"""pluggy's marks mean here what they mean elsewhere."""

from types import SimpleNamespace

import pytest

import layerline
from layerline import Entry, hookimpl


def hinting(answer, **marks):
    return SimpleNamespace(layerline_install_hint=hookimpl(**marks)(lambda name: answer))


def with_plugins(*implementations):
    plugins = layerline.Plugins(installed=False)
    for number, implementation in enumerate(implementations):
        plugins.add(implementation, f"p{number}")
    return plugins


def hints(*implementations):
    return with_plugins(*implementations).call("install_hint", registry="layers", name="X")


def test_tryfirst_is_first_and_trylast_is_last():
    marked = hinting("last", trylast=True), hinting("a"), hinting("first", tryfirst=True), hinting("b")
    assert hints(*marked) == ["first", "a", "b", "last"]


def test_wrappers_see_the_answers_and_may_change_them():
    @hookimpl(wrapper=True, tryfirst=True)
    def outer(name):
        return [*(yield), name]

    @hookimpl(hookwrapper=True)
    def inner():
        outcome = yield
        outcome.force_result([answer.upper() for answer in outcome.get_result()])

    wrappers = [SimpleNamespace(layerline_install_hint=function) for function in (inner, outer)]
    assert hints(*wrappers, hinting("a"), hinting(None), hinting("b")) == ["A", "B", "X"]


def test_a_wrapper_may_catch_an_error():
    @hookimpl(wrapper=True)
    def catching():
        try:
            return (yield)
        except layerline.Error:
            return ["caught"]

    broken = SimpleNamespace(layerline_install_hint=hookimpl(lambda: 1 / 0))
    assert hints(broken, SimpleNamespace(layerline_install_hint=catching)) == ["caught"]
    with pytest.raises(layerline.PluginError, match="ZeroDivisionError"):
        hints(broken)


def test_entries_keep_their_plugin_through_a_wrapper_and_survive_a_broken_one():
    @hookimpl(wrapper=True)
    def filtering():
        return [[entry for entry in entries if entry.name != "b"] for entries in (yield)] + [[Entry("c", int)]]

    @hookimpl(wrapper=True)
    def broken():
        yield

    own = hookimpl(lambda: [Entry("b", int), Entry("a", int)])
    plugins = with_plugins(*(SimpleNamespace(layerline_readers=function) for function in (own, filtering, broken)))
    assert [(e.name, e.plugin.name) for e in plugins.registry("readers").entries()] == [("a", "p0"), ("c", "p1")]
    assert [bool(record.error) for record in plugins.records()] == [False, False, True]
