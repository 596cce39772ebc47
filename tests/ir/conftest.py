from frontend.conftest import module_from as module_from
