"""Loading the `module:name` references that a world file holds."""

import hashlib
import importlib
import importlib.util
import sys
from pathlib import Path
from types import ModuleType
from typing import Any

from nextstate.core.errors import InputError, suggest


def load_reference(reference: str, folder: Path) -> Any:
    """The object named by `module:name`. A module in `folder` comes before an installed one."""
    module_name, _, name = reference.rpartition(":")
    if not module_name or not name:
        raise InputError(f"{reference!r} is not of the form 'module:name'.")
    sys.path.insert(0, str(folder.resolve()))  # so that the module can import its neighbours
    try:
        module = _import(module_name.removesuffix(".py"), folder)
    except Exception as error:
        hint = ""
        if isinstance(error, ModuleNotFoundError) and error.name == module_name:
            hint = " " + suggest(module_name, (path.stem for path in folder.glob("*.py")))
        raise InputError(
            f"cannot import {module_name!r}: {type(error).__name__}: {error}.{hint}"
        ) from error
    finally:
        sys.path.remove(str(folder.resolve()))
    if not hasattr(module, name):
        public = (known for known in vars(module) if not known.startswith("_"))
        raise InputError(f"{module_name!r} has no {name!r}. {suggest(name, public)}")
    return getattr(module, name)


def _import(name: str, folder: Path) -> ModuleType:
    file = (folder / f"{name}.py").resolve()
    if not file.is_file():
        return importlib.import_module(name)
    taken = sys.modules.get(name)
    if taken is not None and getattr(taken, "__file__", None) == str(file):
        return taken
    # Two worlds may each have a `tools.py` of their own.
    name = f"{file.stem}_{hashlib.sha256(bytes(file) + file.read_bytes()).hexdigest()[:12]}"
    if name not in sys.modules:
        spec = importlib.util.spec_from_file_location(name, file)
        assert spec is not None and spec.loader is not None
        sys.modules[name] = importlib.util.module_from_spec(spec)
        try:
            spec.loader.exec_module(sys.modules[name])
        except BaseException:
            del sys.modules[name]
            raise
    return sys.modules[name]
