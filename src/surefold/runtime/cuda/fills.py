"""The kernel that repeats one element through a range of device memory."""

import functools

from surefold.runtime.cuda.protocol import KERNEL, Kernel

# Its parameters are the address, the number of units, the number of threads in the grid, and the element.
_TEXT = """
declare i32 @llvm.nvvm.read.ptx.sreg.tid.x()
declare i32 @llvm.nvvm.read.ptx.sreg.ntid.x()
declare i32 @llvm.nvvm.read.ptx.sreg.ctaid.x()
define ptx_kernel void @{name}(ptr byval([{size} x i8]) align 8 %parameters) nounwind {{
start:
%target = load ptr, ptr %parameters, align 8
%count.place = getelementptr i64, ptr %parameters, i64 1
%count = load i64, ptr %count.place, align 8
%leap.place = getelementptr i64, ptr %parameters, i64 2
%leap = load i64, ptr %leap.place, align 8
%element = getelementptr i64, ptr %parameters, i64 3
%thread = call i32 @llvm.nvvm.read.ptx.sreg.tid.x()
%threads = call i32 @llvm.nvvm.read.ptx.sreg.ntid.x()
%block = call i32 @llvm.nvvm.read.ptx.sreg.ctaid.x()
%earlier = mul i32 %block, %threads
%number = add i32 %earlier, %thread
%first = zext i32 %number to i64
br label %test
test:
%position = phi i64 [%first, %start], [%next, %step]
%more = icmp ult i64 %position, %count
br i1 %more, label %step, label %done
step:
%part = urem i64 %position, {units}
%source = getelementptr i{bits}, ptr %element, i64 %part
%unit = load i{bits}, ptr %source, align {unit}
%place = getelementptr i{bits}, ptr %target, i64 %position
store i{bits} %unit, ptr %place, align {unit}
%next = add i64 %position, %leap
br label %test
done:
ret void
}}
"""
THREADS = 256


@functools.cache
def filler(item_size: int, unit: int) -> Kernel:
    """Each store takes `unit` bytes of the element."""
    text = _TEXT.format(name=KERNEL, size=24 + item_size, units=item_size // unit, unit=unit, bits=8 * unit)
    return Kernel(text, "thread", shared_bytes=0, can_fail=False, allocates=False, most_threads=THREADS)
