"""Each option is declared once, reaches its function, and takes what Python users have at hand."""

import dataclasses
import inspect
from importlib import import_module
from pathlib import Path

import numpy as np
import pytest

import eesgen
from eesgen import BadInput, Incidence, Layer, Setup, Stack
from eesgen.cli.main import COMMANDS, build_app
from eesgen.options import Options
from eesgen.records.physics import Physics

PROGRAM = build_app()
# Tried in turn, until the option's own reader takes one.
TEXTS = ("7", "7mm", "7GHz", "7GHz:7dB", "FR4:7mm", "gold:7um", "print", "a=7", "7x7", "attached")
TEXTS += ("sheet", "svg", "front-TE", "7GHz:0+-7deg", "7GHz:4:7deg")
CELL = [[0, 0, 0], [0, 1, 0], [0, 0, 0]]


class Reached(Exception):
    pass


def reading_of(declared):
    for text in (*TEXTS, *(declared.metavar or "").split("|")):
        try:
            return text, declared.read([text] if declared.repeatable else text, "option")
        except BadInput:
            continue
    raise AssertionError(f"no text for {declared}")


@pytest.mark.parametrize("command", COMMANDS)
def test_every_command_line_option_reaches_its_function(command, run, monkeypatch):
    module = import_module(f"eesgen.cli.{command}")
    request_type = getattr(eesgen, command).request_type
    declared, python = request_type.declared(), inspect.signature(request_type).parameters
    assert module.COMMAND.function is getattr(eesgen, command)

    def stop(cls, given):
        raise Reached(cls(**given))

    monkeypatch.setattr(request_type, "of", classmethod(stop))
    parameters = {
        each.name: each
        for each in PROGRAM.commands[command].params
        if not getattr(each, "hidden", False)
    }
    # A job is no value but a file of them, which tests/test_job.py follows.
    parameters.pop("job", None)
    assert parameters.keys() - module.COMMAND.switches.keys() == {
        name for name, option in declared.items() if option.help and name != "job"
    }
    typed = {}
    for name in parameters.keys() & declared.keys():
        parameter, default = parameters[name], python[name].default
        if getattr(parameter, "is_flag", False):
            typed[name] = parameter.opts, not default
        else:
            text, value = reading_of(declared[name])
            typed[name] = [parameter.opts[0]] * parameter.opts[0].startswith("-") + [text], value
    required = [name for name in typed if python[name].default is python[name].empty]
    # Each option alone, though some need others.
    monkeypatch.setattr(request_type, "__post_init__", Options.__post_init__)
    for name, (_, value) in typed.items():
        with pytest.raises(Reached) as reached:
            run(command, *(word for each in {name, *required} for word in typed[each][0]))
        assert getattr(reached.value.args[0], name) == value != python[name].default


def test_every_physical_option_changes_the_setup():
    stored = Setup(Stack((Layer(3, 0, 1e-3),)), 4e-3, (1e9, 2e9, 3e9))
    values = {
        "process": "pcb",
        "corners": "joined",
        "accuracy": "fine",
        "ground": True,
        "layers": ["FR4:1mm", "sheet"],
        "stack": Stack(),
        "incidence": Incidence(5),
        "setup": Setup(),
    }
    for name, declared in Physics.declared().items():
        value = values.get(name) or reading_of(declared)[0]
        assert Physics(**{name: value}).applied_to(stored) != stored, name
    assert Physics().applied_to(stored) == stored


def test_every_setting_is_compared_on_resume():
    compared = {each.name for each in dataclasses.fields(Setup) if each.compare}
    assert Setup().to_json().keys() == compared


BOARD = Layer(3.55, 0.0027, 0.203e-3, "RO4003C")
SETUP = Setup(Stack((BOARD,)), 4.5e-3, (10e9, 20e9, 30e9), (Incidence(30),))


@pytest.mark.parametrize(
    "options",
    [
        {"period": 4.5e-3, "substrate": BOARD, "freq": [10e9, 20e9, 30e9], "theta": 30},
        {
            "period": np.float64(4.5e-3),
            "substrate": np.array(["RO4003C:0.203mm"]),
            "freq": np.linspace(10e9, 30e9, 3),
            "theta": np.array(30),
            "ground": np.False_,
            "select": np.int64(0),
            "workers": np.int32(1),
        },
        {
            "period": "4.5mm",
            "stack": SETUP.stack,
            "freq": [(10e9, 30e9)],
            "points": 3,
            "theta": "30",
        },
        {
            "period": "4.5mm",
            "stack": SETUP.stack,
            "freq": ["10GHz", 20e9, "30GHz"],
            "incidence": Incidence(30),
        },
        {"setup": SETUP},
    ],
    ids=["SI", "NumPy", "band", "mixed", "record"],
)
def test_numbers_and_records_mean_what_text_does(options):
    text = {"period": "4.5mm", "substrate": "RO4003C:0.203mm", "freq": "10-30GHz", "theta": "30"}
    batch = eesgen.simulate(CELL, **options)
    assert batch.setup == batch.curves.setup == SETUP
    assert np.array_equal(batch.s, eesgen.simulate(np.array(CELL), **text, points=3).s)


def test_a_list_of_frequencies_keeps_its_order():
    batch = eesgen.simulate(CELL, period=4e-3, freq=[30e9, 1e9, 28.1e9], output="out.h5")
    rising = eesgen.simulate(CELL, period=4e-3, freq=[1e9, 28.1e9, 30e9])
    assert batch.frequency_hz.tolist() == [30e9, 1e9, 28.1e9]
    assert np.array_equal(batch.s, rising.s[:, [2, 0, 1]])


@pytest.mark.parametrize("command", COMMANDS)
@pytest.mark.parametrize("wrong", [object(), 1j, b"bytes", [object()], float("nan")])
def test_a_value_of_the_wrong_type_is_bad_input(command, wrong):
    function = getattr(eesgen, command)
    parameters = inspect.signature(function).parameters
    sound = {
        name: reading_of(function.request_type.declared()[name])[0]
        for name, parameter in parameters.items()
        if parameter.default is parameter.empty
    }
    for name in parameters:
        with pytest.raises(BadInput):
            function(**sound | {name: wrong})
    assert not list(Path().iterdir())


@pytest.mark.parametrize(
    "make",
    [
        lambda: Layer("3", 0, 1e-3),
        lambda: Incidence("30"),
        lambda: Stack(BOARD),
        lambda: Stack(("FR4:1mm",)),
        lambda: Setup(frequency_hz="1GHz"),
        lambda: eesgen.Requirement("stop", 2e9, 1e9, 20),
        lambda: eesgen.Spec(("28GHz:20dB",)),
        lambda: eesgen.simulate(None),
        lambda: eesgen.simulate([[0, 1], [1]], period=4e-3, freq=1e9),
        lambda: eesgen.simulate(CELL, period=True, freq=1e9),
        lambda: eesgen.simulate(CELL, period=4e-3, freq=[1e9, 2e9], points=9),
        lambda: eesgen.sample(n=2.5),
        lambda: eesgen.load(CELL)["0"],
    ],
)
def test_records_and_arguments_refuse_what_they_cannot_mean(make):
    with pytest.raises(BadInput):
        make()
