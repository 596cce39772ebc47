"""Pickles that users stored with a release open in every later one."""

import pickle

import numpy as np
import pytest

import surefold as sf

FROZEN_ARRAY_0_1 = (
    b"\x80\x02csurefold.arrays.handle\n_restored\nq\x00cnumpy._core.multiarray\n_reconstruct\nq\x01cnumpy\n"
    b"ndarray\nq\x02K\x00\x85q\x03c_codecs\nencode\nq\x04X\x01\x00\x00\x00bq\x05X\x06\x00\x00\x00latin1q\x06"
    b"\x86q\x07Rq\x08\x87q\tRq\n(K\x01K\x03\x85q\x0bcnumpy\ndtype\nq\x0cX\x02\x00\x00\x00i2q\r\x89\x88\x87q"
    b"\x0eRq\x0f(K\x03X\x01\x00\x00\x00<q\x10NNNJ\xff\xff\xff\xffJ\xff\xff\xff\xffK\x00tq\x11b\x89h\x04X\x08"
    b"\x00\x00\x00\x01\x00\xc3\xbe\xc3\xbf\x03\x00q\x12h\x06\x86q\x13Rq\x14tq\x15b\x89\x86q\x16Rq\x17."
)

# What a kernel's globals and annotations were called in 0.1.
NAMES_0_1 = {
    "surefold": "sum map Array",
    "surefold.annotations": "Shape decreases",
    "surefold.arrays.creation": "array asarray full zeros",
    "surefold.kernel": "Kernel kernel",
    "surefold.lib.intrinsics": "prange",
    "surefold.narrowing": "saturate wrap",
}


def test_an_array():
    array = pickle.loads(FROZEN_ARRAY_0_1)
    assert (type(array), array.dtype, array.writeable) == (sf.Array, np.int16, False)
    assert np.asarray(array).tolist() == [1, -2, 3]


@pytest.mark.parametrize("module", NAMES_0_1)
def test_the_globals_of_a_named_kernel_whose_module_is_gone(module):
    """Its stand-in is an inner pickle. The code in a real one would suit only one version of Python."""
    for name in NAMES_0_1[module].split():
        arguments = pickle.dumps(("__main__", "gone", "another process", f"c{module}\n{name}\n.".encode()), 3)
        stored = b"csurefold.shipping\n_imported_or_unpacked\n" + arguments[2:-1] + b"R."
        assert pickle.loads(stored) is getattr(sf, name)
