"""Replacing functions of CuPy's Cython modules, for callers in Python and in Cython alike.

A Cython module exports its C functions as capsules in `__pyx_capi__`, which other modules read once, when they are
imported. Each capsule is swapped for a C++ trampoline that calls Python. A ctypes callback would swallow exceptions.
"""

import ctypes

from tests.stand_in.building import shared_library

PRELUDE = """
#include <stddef.h>
#include <stdint.h>
struct PyObject;
struct Optional { int count; int first; };  // how Cython passes optional arguments
extern "C" {
PyObject* PyObject_CallFunction(PyObject*, const char*, ...);
long long PyLong_AsLongLong(PyObject*);
double PyFloat_AsDouble(PyObject*);
PyObject* PyLong_FromLong(long);
int Py_IsInitialized();
void Py_DecRef(PyObject*);
}
template <typename T, typename Convert> T converted(PyObject* result, Convert convert, T on_error) {
  if (!result) return on_error;
  const T value = convert(result);
  Py_DecRef(result);
  return value;
}
"""

TRAMPOLINE = """
PyObject* handler_{name};
extern "C" {result_type} trampoline_{name}({parameters}) {{
  // Destructors still call while Python shuts down, when the handler may be gone.
  PyObject* result = Py_IsInitialized() ? ({call}) : PyLong_FromLong(0);
  return {result};
}}
"""

FORMATS = {"int": "i", "unsigned int": "I", "intptr_t": "n", "size_t": "k", "PyObject *": "O"}

# On an error each returns the value after which CuPy's declaration (`except? 0`) makes Cython look for an exception.
RESULTS = {
    "PyObject *": "result",
    "int": "converted<int>(result, PyLong_AsLongLong, -1)",
    "unsigned int": "converted<unsigned int>(result, PyLong_AsLongLong, 0)",
    "intptr_t": "converted<intptr_t>(result, PyLong_AsLongLong, 0)",
    "float": "converted<float>(result, PyFloat_AsDouble, 0)",
}

_capsule_name = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object)(("PyCapsule_GetName", ctypes.pythonapi))
_new_capsule = ctypes.PYFUNCTYPE(ctypes.py_object, ctypes.c_void_p, ctypes.c_void_p, ctypes.c_void_p)(
    ("PyCapsule_New", ctypes.pythonapi)
)
_kept_alive = []


def replace(module, handlers):
    """Send every call of the module's functions of these names to their handlers, for the rest of the process."""
    capsules = module.__pyx_capi__
    signatures = {name: _capsule_name(capsules[name]) for name in handlers}
    trampolines = (_trampoline(name, ctypes.string_at(signature).decode()) for name, signature in signatures.items())
    library = ctypes.CDLL(shared_library(PRELUDE + "".join(trampolines)))
    for name, handler in handlers.items():
        _kept_alive.append(handler)
        ctypes.c_void_p.in_dll(library, f"handler_{name}").value = id(handler)
        address = ctypes.cast(library[f"trampoline_{name}"], ctypes.c_void_p)
        capsules[name] = _new_capsule(address, signatures[name], None)
        setattr(module, name, handler)


def _trampoline(name, signature):
    """`signature` is a capsule's name, such as `intptr_t (size_t, int __pyx_skip_dispatch)`."""
    result_type, _, rest = signature.partition("(")
    result_type = result_type.strip()
    types = [part.strip() for part in rest.removesuffix(")").split(",")]
    passed = [type_ for type_ in types if type_ != "void" and "__pyx_" not in type_]
    parameters = [f"{type_} a{i}" for i, type_ in enumerate(passed)]
    formats = "".join(FORMATS[type_] for type_ in passed)
    arguments = "".join(f", a{i}" for i in range(len(passed)))
    call = f'PyObject_CallFunction(handler_{name}, "({formats})"{arguments})'
    if "__pyx_optional_args" in signature:
        parameters += ["int skip_dispatch", "Optional* optional"]
        with_optional = f'PyObject_CallFunction(handler_{name}, "({formats}i)"{arguments}, optional->first)'
        call = f"optional && optional->count ? {with_optional} : {call}"
    return TRAMPOLINE.format(
        name=name, result_type=result_type, parameters=", ".join(parameters), call=call, result=RESULTS[result_type]
    )
