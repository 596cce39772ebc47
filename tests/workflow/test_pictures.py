import html
import json
import re
from xml.etree import ElementTree

import pytest
from workflow.shapes import crossed_locks

from surefold.workflow import DeadlockError, Workflow

AWKWARD = ['"]; x --> y["', "<script>&amp;</script>", 'end\n%%{init}%% `b` \\"\\', "\x00é#35;"]
SVG = "{http://www.w3.org/2000/svg}"


def test_mermaid_and_dot_show_edges_lanes_and_the_deadlock():
    wf, _ = crossed_locks()
    with pytest.raises(DeadlockError) as caught:
        wf.run()
    picture = caught.value.picture()
    edges = [(str(node), str(node + 1)) for node in (0, 1, 2, 4, 5, 6)]
    assert re.findall(r"n(\d) --> n(\d)", picture.mermaid()) == edges
    assert re.findall(r"n(\d) -> n(\d);", picture.dot()) == edges
    waits = [("1", "4"), ("5", "0")]
    assert re.findall(r"n(\d) -\. waits for \.-> n(\d)", picture.mermaid()) == waits
    assert re.findall(r"n(\d) -> n(\d) \[", picture.dot()) == waits
    assert re.findall(r"n(\d) .*#ffb3b3", picture.dot()) == ["1", "5"]
    assert picture.mermaid().count("subgraph") == picture.dot().count("subgraph") == 2
    assert "waits for" not in wf.picture().mermaid()
    assert wf.check().picture().svg() == picture.svg()


def test_users_text_stays_text():
    wf, _ = crossed_locks(AWKWARD)
    plain, _ = crossed_locks()
    report, plain_report = wf.check(), plain.check()
    for form, quoted in [("mermaid", r'"(?:[\w \x27]|#\d+;)*"'), ("dot", r'"(?:[^"\\\n]|\\["\\])*"')]:
        texts = [getattr(each.picture(), form)() for each in (report, plain_report)]
        assert re.sub(quoted, "", texts[0]) == re.sub(quoted, "", texts[1])
    assert AWKWARD[1] in html.unescape(report.picture().mermaid().replace("#", "&#"))

    drawings = [ElementTree.fromstring(each.picture().svg()) for each in (report, plain_report)]
    assert [part.tag for part in drawings[0].iter()] == [part.tag for part in drawings[1].iter()]
    assert any(AWKWARD[1] in title.text for title in drawings[0].iter(f"{SVG}title"))
    assert "<script>" not in report._repr_html_()


def test_a_notebook_draws_even_a_malformed_graph_but_not_a_huge_one():
    wf = Workflow()
    assert ElementTree.fromstring(wf._repr_svg_()).tag == f"{SVG}svg"
    first = wf.spawn()
    wf.edge(wf.join(after=first), first)
    wf.lock(wf.channel())
    boxes = ElementTree.fromstring(wf._repr_svg_()).findall(f"{SVG}g/{SVG}rect")
    assert len({(box.get("x"), box.get("y")) for box in boxes}) == 3
    for _ in range(500):
        wf.spawn()
    assert wf._repr_svg_() is None


def test_trace_has_tasks_and_blocked_time(tmp_path):
    wf = Workflow()
    channel = wf.channel(name="pipe")
    received = wf.recv(channel)
    wf.send(channel, wf.task(int, name=AWKWARD[2]))
    trace = wf.run(trace=True).trace
    trace.save(tmp_path / "trace.json")
    events = {
        event["ph"]: event for event in json.loads((tmp_path / "trace.json").read_text())["traceEvents"]
    }
    task, begin, end = events["X"], events["b"], events["e"]
    assert (task["name"], begin["name"]) == (f"task {AWKWARD[2]}", "blocked: recv channel 'pipe'")
    assert begin["ts"] <= task["ts"] <= end["ts"]
    assert list(trace.blocked) == [received] and trace.blocked[received] * 1e6 >= task["dur"]
    with pytest.raises(ValueError, match="trace=True"):
        _ = wf.run().trace


def test_a_failed_run_has_a_trace_too():
    wf, locks = crossed_locks()
    handle = wf.submit(trace=True)
    with pytest.raises(DeadlockError):
        handle.wait()
    assert list(handle.trace.blocked) == [locks[1], locks[3]]
