"""For Arm64 and GPUs, LLVM turns `x if x < 0.0 else 0.0` into a minimum, which gives -0.0 for -0.0.

Optimisation can make that select out of branches and variables, so it is looked for afterwards.
"""

import re

_ZERO = r"-?0\.0+e\+00|zeroinitializer|splat \(\w+ -0\.0+e\+00\)"
_SELECT = re.compile(
    rf"^  (%\S+) = select [^%\n]+(%\S+), ((?:<(\d+) x )?(float|double)>?) (?:%\S+, \3 )?({_ZERO})(?=[,\n])",
    re.MULTILINE,
)


def may_select_zero(text: str) -> bool:
    """Of a module before it is optimised."""
    return "fcmp" in text and re.search(r" (0x[08]0{15}\b|-?0\.0\b)", text) is not None


def with_zeros_hidden(text: str) -> str:
    """A fence keeps the back end from seeing that such a select's constant is the one compared."""
    declarations = set()

    def hidden(select: re.Match[str]) -> str:
        result, condition, kind, lanes, element, zero = select.groups()
        defined = text.rfind(f"  {condition} = ", 0, select.start())
        test = text[defined : text.find("\n", defined)]
        is_clamp_from_below = " ogt " in test and "-" not in zero and select[0].count(kind) == 2
        if "= fcmp" not in test or not re.search(_ZERO, test) or is_clamp_from_below:
            return select[0]
        fence = f"@llvm.arithmetic.fence.{f'v{lanes}' * bool(lanes)}f{32 if element == 'float' else 64}"
        declarations.add(f"declare {kind} {fence}({kind})")
        name = f"%zero.{result[1:]}"
        return f"  {name} = call {kind} {fence}({kind} {zero})\n{select[0].removesuffix(zero)}{name}"

    text = _SELECT.sub(hidden, text)
    return (
        "\n".join([text, *sorted(line for line in declarations if line not in text)])
        if declarations
        else text
    )
