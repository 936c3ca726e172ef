"""Messages are written with the command line's flags. A caller in Python reads them with keywords."""

import re

_SWITCHES = {
    *("append", "dashboard", "drop_invalid_points", "dry_run", "geometry", "normals", "number_keys"),
    *("overwrite", "quick", "read", "shuffle", "strict", "zarr"),
}
_CHOICES = (
    "all|colors|fail|farthest|files|gpt2|inner|layout|left|mds|none|obj|ply|random|skip|slurm|smooth|"
    "webdataset"
)
_QUOTED_OR_FLAG = re.compile(
    rf"""
    `[^`]*` | (?<!\w)'[^']*'
    | (?<![^\s(]) --(?P<flag>[a-z]+(?:-[a-z]+)*) (?![\w=/])
      (?:\ (?: (?<=step\ )(?P<step>'[^']*'|quality\b)
             | (?P<bare>-?\d+(?:\.\d+)?(?:e-?\d+)?|[A-Z]+)\b(?![/-])
             | (?P<text>\d+[kMG]B|\w+(?:,\w+)+|(?<=encoding\ )[a-z]+[-_\d]\w*
                      |(?<=source\ )\w+|{_CHOICES})\b(?![/-]) ))?
    """,
    re.VERBOSE,
)


def with_keywords(message: str) -> str:
    """`add --on-error skip` becomes `add on_error="skip"`. Quoted text and commands stay as they are."""
    return _QUOTED_OR_FLAG.sub(_keyword, message) if "--" in message else message


def _keyword(match: re.Match[str]) -> str:
    if match["flag"] is None:
        return match[0]
    name, rest = match["flag"].replace("-", "_"), match.string[match.end("flag") : match.end()]
    if name in _SWITCHES or name == "no_wrap":
        return f"{name}=True{rest}"
    if name.startswith("no_"):
        return f"{name[3:]}=False{rest}"
    if name == "step":
        step = (match["step"] or "").strip("'")
        return f"steps=['{step}']" if step else f"steps={rest}"
    return f'{name}="{match["text"]}"' if match["text"] else f"{name}={match['bare'] or ''}"
