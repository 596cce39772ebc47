"""Lets threadpoolctl see and limit the workers, as it does those of BLAS and OpenMP."""

import threadpoolctl

from surefold import settings


class Controller(threadpoolctl.LibController):  # type: ignore[misc]
    """As with OpenMP, a limit holds for the thread that sets it."""

    user_api = internal_api = "surefold"
    # A controller is made only for a shared library that is loaded. Ours is generated, so NumPy's stands in.
    filename_prefixes = ("_multiarray_umath",)
    release: str

    def get_num_threads(self) -> int:
        return settings.CURRENT.get().workers

    def set_num_threads(self, num_threads: int) -> None:
        settings.set_workers(max(num_threads, 1))

    def get_version(self) -> str:
        return self.release


def register(version: str) -> None:
    Controller.release = version
    threadpoolctl.register(Controller)
