"""A few bytes of glTF can ask for any amount of work, so it is counted before it is done."""

from shardwright.model.findings import FindingKind, Severity

MAX_SCENE_SIZE = 50_000_000
MAX_COPIES = 1_000_000
MAX_NODES = 1_000_000
MAX_DECODED_BYTES = 4_000_000_000

SCENE_TOO_LARGE = FindingKind(
    "scene-too-large",
    Severity.ERROR,
    f"A glTF file has more than {MAX_NODES:,} nodes, places more than {MAX_COPIES:,} meshes or "
    f"{MAX_SCENE_SIZE:,} vertices or triangles, or unpacks to more than {MAX_DECODED_BYTES // 10**9} GB.",
    "Export its parts as files of their own.",
    skippable=True,
)
