"""Simulated blood samples and their manual gates, for the demo, tests and benchmarks."""

from mudflow.simulate.events import InstrumentDrift, Tube, simulate_tube
from mudflow.simulate.manual_gates import draw_gates
from mudflow.simulate.panel import TYPE_NAMES
from mudflow.simulate.study import DemoStudy, write_demo_study

__all__ = [
    "TYPE_NAMES",
    "DemoStudy",
    "InstrumentDrift",
    "Tube",
    "draw_gates",
    "simulate_tube",
    "write_demo_study",
]
