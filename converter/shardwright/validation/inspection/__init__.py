"""A dataset opened for looking at, piece by piece and from several threads. See docs/browser.md."""

from shardwright.validation.inspection.dataset import Inspection
from shardwright.validation.inspection.sample import InspectedMember, InspectedSample
from shardwright.validation.inspection.snapshot import ShardStatus, Snapshot

__all__ = ["InspectedMember", "InspectedSample", "Inspection", "ShardStatus", "Snapshot"]
