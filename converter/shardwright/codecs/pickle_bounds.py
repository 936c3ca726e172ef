"""Walks a pickle's instructions without running them, for what would exhaust Python's unpickler.

The unpickler trusts any length and any memo index, and hashes nested tuples by unchecked recursion, so a few
damaged bytes can take all memory or crash the process.
"""

import pickletools

import numpy as np
from numpy.typing import NDArray

from shardwright.geometry.jit import kernel

LARGEST_TUPLE = 4096
"""In items, counting those of the tuples inside it."""

_REFUSED, _OTHER, _MARK, _TUPLE, _PUT, _MEMOIZE, _GET, _FRAME, _STOP = range(9)
_SOUND, _CUT_SHORT, _MALFORMED, _TOO_NESTED, _BAD_FRAME = range(5)
_PROBLEMS = (
    None,
    "it ends too early",
    "it holds an instruction that plain data has no use for",
    f"it holds a tuple of more than {LARGEST_TUPLE:,} items",
    "its frames do not match its instructions",
)


def overreach(data: bytes) -> str | None:
    """Why these bytes are unsafe to unpickle, or None."""
    return _PROBLEMS[_walk(np.frombuffer(data, np.uint8), _INSTRUCTIONS)]


def _describe(opcode: pickletools.OpcodeInfo) -> tuple[int, ...]:
    """An instruction's table row: its kind, how its argument is stored, and its effect on the stack."""
    name, before = opcode.name, opcode.stack_before
    kinds = {"MARK": _MARK, "MEMOIZE": _MEMOIZE, "FRAME": _FRAME, "STOP": _STOP}
    kind = kinds.get(name) or {"PUT": _PUT, "GET": _GET}.get(name[-3:], _OTHER)
    if name.startswith("TUPLE"):
        kind = _TUPLE
    elif name.startswith(("EXT", "POP", "DUP", "NEXT_BUFFER", "LONG4")):
        kind = _REFUSED
    size = opcode.arg.n if opcode.arg else 0
    length = {-2: 1, -3: 4, -4: 4, -5: 8}.get(size, 0)  # pickletools.TAKEN_FROM_ARGUMENT1 and so on
    lines = 2 if name in ("GLOBAL", "INST") else int(size == pickletools.UP_TO_NEWLINE)
    marked = pickletools.markobject in before
    pops = before.index(pickletools.markobject) if marked else len(before)
    return kind, max(size, length), bool(length), lines, marked, pops, len(opcode.stack_after)


_INSTRUCTIONS = np.zeros((256, 7), np.int64)
for _opcode in pickletools.opcodes:
    _INSTRUCTIONS[ord(_opcode.code)] = _describe(_opcode)


@kernel
def _walk(data: NDArray[np.uint8], instructions: NDArray[np.int64]) -> int:
    """Follows the stack and the memo, holding for each value only the number of items that it nests."""
    stack, marks, memo = [0], [0], [1]
    at = stored = frame_end = 0
    while at < len(data):
        kind, size, is_length, lines, marked, pops, pushes = instructions[data[at]]
        in_frame = at < frame_end
        number, at = _argument(data, at + 1, size, lines)
        if at > len(data) or ((is_length or kind == _FRAME) and number > len(data) - at):
            return _CUT_SHORT
        at += number if is_length else 0
        # Where a read passes a frame's end, the unpickler skips bytes, and would then run what we never saw.
        if in_frame and (at > frame_end or kind == _FRAME):
            return _BAD_FRAME
        if kind == _STOP:
            return _SOUND
        if kind == _FRAME:
            frame_end = at + number
        elif kind == _MARK:
            marks.append(len(stack))
        elif kind in (_PUT, _MEMOIZE):
            # Picklers number the memo in order, from 0 or 1. Requiring that keeps our memo exact.
            slot = stored if kind == _MEMOIZE else number
            if slot != stored and (stored, slot) != (0, 1):
                return _MALFORMED
            if slot == len(memo):
                memo.append(0)
            memo[slot], stored = stack[-1], slot + 1
        elif kind == _GET and number < stored:
            stack.append(memo[number])
        elif kind in (_GET, _REFUSED) or (marked and len(marks) == 1):
            return _MALFORMED
        else:
            keep, items = (marks.pop() if marked else len(stack)) - pops, 1
            if keep < 1:
                return _MALFORMED
            first = stack[keep] if keep < len(stack) else 1
            while len(stack) > keep:
                items += stack.pop()
            if kind == _TUPLE and items > LARGEST_TUPLE:
                return _TOO_NESTED
            if pushes:
                # Other instructions may push their first operand back, and it may be a tuple.
                stack.append(items if kind == _TUPLE else first)
    return _CUT_SHORT


@kernel
def _argument(data: NDArray[np.uint8], at: int, size: int, lines: int) -> tuple[int, int]:
    """An argument read as an unsigned number, capped, and where it ends."""
    number, cap = 0, 1 << 48
    for place in range(min(at + size, len(data)) - 1, at - 1, -1):
        number = min(number * 256 + int(data[place]), cap)
    at += size
    for _ in range(lines):
        while at < len(data) and data[at] != 10:
            number = min(number * 10 + int(data[at]) - 48, cap) if 48 <= data[at] <= 57 else cap
            at += 1
        at += 1
    return number, at
