"""The API reference is built from the stubs, and `help` reads the compiled modules."""

import ast
import inspect
from importlib.resources import files

import recstream as rs


def test_the_stub_and_the_compiled_write_have_the_same_docstring():
    stub = ast.parse((files("recstream._core") / "intake.pyi").read_text("utf-8"))
    (write,) = (node for node in ast.walk(stub) if getattr(node, "name", None) == "write")
    assert "Args:" in ast.get_docstring(write)
    assert ast.get_docstring(write) == inspect.getdoc(rs.RecordWriter.write)
