import numpy as np
import pytest

import surefold as sf


def fresh():
    return sf.array([1, 2, 3])


def through_a_channel(wf, value):
    channel = wf.channel()
    wf.send(channel, value)
    return wf.recv(channel)


def assert_read_only(array):
    assert np.asarray(array).tolist() == [1, 2, 3]
    with pytest.raises(ValueError):
        array[0] = 9


def test_an_array_made_in_the_run_and_used_nowhere_else_is_moved():
    wf, made = sf.Workflow(), []
    source = wf.task(lambda: made.append(fresh()) or made[-1])
    received = through_a_channel(wf, through_a_channel(wf, source))
    array = wf.run()[received]
    array[0] = 9
    assert np.asarray(array).tolist() == [9, 2, 3]
    with pytest.raises(sf.OwnershipError):
        made[0][0]


def test_an_array_inside_a_tuple_is_moved_unless_it_is_there_twice():
    wf = sf.Workflow()
    once = through_a_channel(wf, ("label", wf.task(fresh)))
    twice = through_a_channel(wf, wf.task(lambda: (fresh(),) * 2))
    result = wf.run()
    result[once][1][0] = 9
    for array in result[twice]:
        assert_read_only(array)


@pytest.mark.parametrize("route", ["constant", "input", "captured"])
def test_an_array_from_before_the_run_arrives_read_only_run_after_run(route):
    wf, array = sf.Workflow(), fresh()
    routes = {"constant": array, "input": wf.input("x"), "captured": wf.task(lambda: array)}
    received = through_a_channel(wf, routes[route])
    for _ in range(2):
        assert_read_only(wf.run({"x": array})[received])
    array[0] = 9


@pytest.mark.parametrize("other_use", ["reader", "keep", "passed through", "cell"])
def test_an_array_used_elsewhere_arrives_read_only(other_use):
    wf = sf.Workflow()
    sent = other = source = wf.task(fresh)
    if other_use == "cell":
        cell = wf.cell()
        sent = wf.read(cell, after=wf.write(cell, source))
        other = wf.read(cell, after=sent)
    elif other_use != "keep":
        other = wf.task(lambda x: x, source)
        if other_use == "passed through":
            sent = wf.task(lambda x: x, source)
    received = through_a_channel(wf, through_a_channel(wf, sent))
    result = wf.run(keep=[other])
    assert_read_only(result[received])
    result[other][0] = 9


@pytest.mark.parametrize(
    "make", [lambda: sf.asarray(np.array([1, 2, 3])), lambda: sf.array([1, 2, 3, 4])[:3]]
)
def test_a_borrow_or_a_partial_view_arrives_read_only(make):
    wf = sf.Workflow()
    received = through_a_channel(wf, wf.task(make))
    assert_read_only(wf.run()[received])
