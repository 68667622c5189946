"""How functions become Numba kernels, and where their machine code is kept."""

import copy
import functools
import hashlib
import inspect
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numba
import platformdirs
from llvmlite import binding
from numba import types
from numba.core.compiler import Compiler
from numba.core.compiler_lock import global_compiler_lock

_PACKAGE = Path(__file__).parent
# Infinities and NaNs carry meaning, so of the fast-math flags only fused multiply-add is on.
_OPTIONS: dict[str, Any] = {
    "nogil": True,
    "error_model": "numpy",
    "fastmath": {"contract"},
    "no_cfunc_wrapper": True,
}
_INNER = _OPTIONS | {"_nrt": False, "no_cpython_wrapper": True}
_LINKS: list[Callable[[], None]] = []


@functools.cache
def cache_folder(subpackage: Path) -> Path:
    """The folder for the compiled kernels of one subpackage.

    Numba notices a change only in a kernel's own file, and takes no lock. So the folder is named
    for every source that a kernel may read, and for the processor and compiler that built it.
    """
    build = (binding.get_host_cpu_features().flatten(), numba.__version__, sys.version, _PACKAGE)
    digest = hashlib.sha256(repr(build).encode())
    sources = {Path(__file__), *_PACKAGE.glob("formula/*.py"), *subpackage.glob("*.py")}
    for source in sorted(sources):
        digest.update(source.read_bytes())
    root = numba.config.CACHE_DIR or platformdirs.user_cache_dir("snip-jax", appauthor=False)
    return Path(root, "kernels", digest.hexdigest()[:16])


def _widen(kind: types.Type) -> types.Type:
    kind = types.unliteral(kind)
    narrow = isinstance(kind, types.Integer) and kind.bitwidth < 64
    return types.int64 if narrow or isinstance(kind, types.IntEnumMember) else kind


class _SelfContained(Compiler):
    """Gives a kernel private copies of the functions that it calls.

    The linker would take whichever copy it met first, and that is another one in the process that
    compiles than in those that load the cache. Their rounding differs, and so would a search.
    """

    def define_pipelines(self) -> Any:
        library = self.state.targetctx.codegen().create_library(self.state.func_id.func_qualname)
        library.enable_object_caching()
        optimise = library._optimize_final_module

        def optimise_privately() -> None:
            for function in library._final_module.functions:
                if function.linkage == binding.Linkage.linkonce_odr:
                    # An `internal` copy keeps its symbol, which other Numba code would then call.
                    function.linkage = binding.Linkage.private
            optimise()

        library._optimize_final_module, self.state.library = optimise_privately, library
        return super().define_pipelines()


def _jit(function: Callable[..., Any], options: dict[str, Any]) -> Any:
    compiled = numba.njit(**options)(function)
    # Left alone, Numba compiles a function again for each literal and each kind of integer.
    template = compiled.get_call_template
    compiled.get_call_template = lambda args, kws: template(tuple(map(_widen, args)), kws)
    return compiled


def _cached(function: Callable[..., Any], options: dict[str, Any]) -> Any:
    """A kernel that is kept on disk, and that loads the `shared` kernels defined before it."""
    compiled = _jit(function, options | {"pipeline_class": _SelfContained})
    users_folder = numba.config.CACHE_DIR
    folder = cache_folder(Path(inspect.getfile(function)).parent)
    try:
        folder.mkdir(parents=True, exist_ok=True)
        numba.config.CACHE_DIR = str(folder)
        compiled.enable_caching()
    except (OSError, RuntimeError):
        pass  # Nowhere to write: each process compiles for itself.
    finally:
        numba.config.CACHE_DIR = users_folder

    compile_alone, links = compiled.compile, tuple(_LINKS)

    def compile_linked(signature: Any) -> Any:
        with global_compiler_lock:
            for link in links:
                link()
            return compile_alone(signature)

    compiled.compile = compile_linked
    return compiled


def kernel[F: Callable[..., Any]](function: F) -> F:
    """Compile a function that Python calls. It releases the GIL and is cached on disk."""
    return _cached(function, _OPTIONS)


def shared[F: Callable[..., Any]](*examples: Any) -> Callable[[F], F]:
    """Compile a large function once, for arguments like `examples`. It cannot allocate.

    Python and kernels may both call it. Numba would copy it into each calling kernel and compile
    it again there, which for the search adds up to minutes; here callers get just its address.
    """

    def decorate(function: F) -> F:
        compiled = _cached(function, _OPTIONS | {"_nrt": False})
        symbol = f"{function.__module__}.{function.__qualname__}"

        @functools.cache
        def link() -> None:
            signature = tuple(map(numba.typeof, examples))
            compiled.compile(signature)
            result = compiled.overloads[signature]
            address = result.library.get_pointer_to_function(result.fndesc.llvm_func_name)
            binding.add_symbol(symbol, address)
            declaration = copy.copy(result.fndesc)
            declaration.mangled_name = symbol
            compiled.targetctx.insert_user_function(result.entry_point, declaration)

        _LINKS.append(link)
        return compiled

    return decorate


def inner[F: Callable[..., Any]](function: F) -> F:
    """Compile a function that only kernels call. It counts no references, so cannot allocate."""
    return _jit(function, _INNER)


def scalar[F: Callable[..., Any]](function: F) -> F:
    """An `inner` function that is always inlined, so that the loop around it vectorises."""
    return _jit(function, _INNER | {"forceinline": True})


def reduction[F: Callable[..., Any]](function: F) -> F:
    """An `inner` function whose sums may be reordered, so that they vectorise."""
    return _jit(function, _INNER | {"fastmath": {"contract", "reassoc", "nsz"}})
