"""Numba's compiler, less the work that kernels do not need.

Numba optimises every helper twice and makes machine code of it, and then does both again inside each
caller. Python never calls a helper, so here it is only tidied, and is optimised once, inside its kernel.
"""

from typing import Any

from numba.core import codegen, compiler


class _KernelLibrary(codegen.JITCodeLibrary):  # type: ignore[misc]
    def _optimize_functions(self, module: Any) -> None:
        """Just enough to shrink the code before it is copied into callers."""
        module.data_layout = self._codegen._data_layout
        passes, builder = self._codegen._module_pass_manager(opt=0)
        passes.add_sroa_pass()
        passes.add_simplify_cfg_pass()
        passes.add_instruction_combine_pass()
        passes.run(module, builder)

    def _optimize_final_module(self) -> None:
        """Without Numba's first round, which serves reference counts."""
        passes, builder = self._codegen._module_pass_manager()
        passes.run(self._final_module, builder)


class _HelperLibrary(_KernelLibrary):
    """Code that is only ever linked into another library."""

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True

    def get_pointer_to_function(self, name: str) -> int:
        self._ensure_finalized()
        return 0

    @property
    def codegen(self) -> Any:
        """Numba asks this to store a pointer in the machine code, and there is none."""
        return self

    def set_env(self, name: str, environment: Any) -> None:
        pass


class Pipeline(compiler.Compiler):  # type: ignore[misc]
    def define_pipelines(self) -> Any:
        state = self.state
        kind = _HelperLibrary if state.flags.no_cpython_wrapper else _KernelLibrary
        state.library = kind(state.targetctx.codegen(), state.func_id.func_qualname)
        state.library.enable_object_caching()
        return super().define_pipelines()
