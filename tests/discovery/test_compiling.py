import psutil

from mudflow.core.parallel import limited_threads
from mudflow.discovery.compiling import compiling_meanwhile


def compilers():
    children = (each for each in psutil.Process().children() if each.status() != "zombie")
    return [each for each in children if "mudflow.discovery.compiling" in each.cmdline()]


def test_a_spare_core_compiles_and_is_stopped_with_the_work():
    with limited_threads(1), compiling_meanwhile():
        assert not compilers()
    with limited_threads(2), compiling_meanwhile():
        (process,) = compilers()
        assert process.wait(120) == 0
    with limited_threads(2), compiling_meanwhile():
        (process,) = compilers()
    assert not process.is_running()
