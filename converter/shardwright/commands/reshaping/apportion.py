"""Deals groups of samples out to splits, so that each split gets its share of the whole and of each class.

It is plain Python without a solver, so the same groups in the same order get the same splits everywhere.
"""

from __future__ import annotations

import heapq
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from itertools import combinations, islice, product, zip_longest

Mix = tuple[tuple[int, int], ...]
"""What a group holds: each of its classes, with the count of samples. Groups of one mix are alike."""
_Move = tuple[Mix, int, int]
"""A group, the split that gives it and the split that takes it."""

_MOST_EXCHANGED = 200
"""How many groups of each split are considered for an exchange."""


def apportion(groups: Sequence[Mix], shares: Sequence[float]) -> list[int]:
    """The number of each group's split. The shares are above 0, and the groups come in a random order.

    First, a class with as many groups as there are splits reaches each. Second, the splits' sizes come as
    close to their shares as that allows. Third, so do the classes.
    """
    deal = _Deal(groups, [share / sum(shares) for share in shares])
    deal.cover_classes()
    while sum(deal.even_out(*pair) for pair in combinations(range(len(shares)), 2)):
        pass
    splits = [0] * len(groups)
    for split, hand in enumerate(deal.hands):
        for numbers in hand.values():
            for number in numbers:
                splits[number] = split
    return splits


def _size(mix: Mix) -> int:
    return sum(count for _, count in mix)


class _Deal:
    def __init__(self, groups: Sequence[Mix], shares: list[float]) -> None:
        self._shares, self._splits = shares, range(len(shares))
        self._largest = max(self._splits, key=shares.__getitem__)
        self.hands: list[dict[Mix, list[int]]] = [defaultdict(list) for _ in shares]
        """For each split, the numbers of its groups by their mix."""
        self._sizes, self._held = [0] * len(shares), [Counter[int]() for _ in shares]
        self._totals, self._group_counts = Counter[int](), Counter[int]()
        self._mixes_with: dict[int, list[Mix]] = defaultdict(list)
        for mix, repeats in Counter(groups).items():
            for label, count in mix:
                self._totals[label] += count * repeats
                self._group_counts[label] += repeats
                self._mixes_with[label].append(mix)
        # The large groups go first, so that the small ones can make up for them.
        for number in sorted(range(len(groups)), key=lambda number: -_size(groups[number])):
            mix = groups[number]
            split = min(self._splits, key=lambda split: self._fullness(mix, split, 1))
            self.hands[split][mix].append(number)
            self._count(mix, split, 1)

    def cover_classes(self) -> None:
        """Give each class, the rarest first, a group in each split that it should reach."""
        for label in sorted(self._totals, key=self._group_counts.__getitem__):
            for split in self._splits:
                if self._needs(label, split) and not self._held[split][label]:
                    mixes = sorted(self._mixes_with[label], key=_size)
                    donors = sorted(self._splits, key=lambda donor: -self._held[donor][label])
                    for mix, donor in ((mix, donor) for mix in mixes for donor in donors):
                        if self._can_spare(mix, donor):
                            self._move(mix, donor, split)
                            break

    def even_out(self, one: int, other: int) -> bool:
        """Bring two splits closer to their shares. Returns whether anything moved."""
        before = self._sizes[one]
        over, under = (one, other) if self._surplus(one, other) > 0 else (other, one)
        self._hand_over(over, under)
        self._exchange(over, under)
        return self._sizes[one] != before

    def _hand_over(self, over: int, under: int) -> None:
        """Move single groups while they fit, each time the one that leaves the classes most even."""
        queue = [(self._harm(mix, over, under), mix) for mix in self.hands[over]]
        heapq.heapify(queue)
        while queue:
            _, mix = heapq.heappop(queue)
            if _size(mix) < self._surplus(over, under) + 0.499 and self._can_spare(mix, over):
                self._move(mix, over, under)
                heapq.heappush(queue, (self._harm(mix, over, under), mix))

    def _exchange(self, over: int, under: int) -> None:
        """Trade some groups for others, where no single one has the size that is wanted."""
        if (surplus := self._surplus(over, under)) < 0.501:
            return
        for moves in self._trades(over, under, surplus):
            labels = {label for mix, _, _ in moves for label, _ in mix}
            gaps = self._gaps(labels)
            for move in moves:
                self._move(*move)
            if moves and self._gaps(labels) <= gaps:
                return
            for mix, source, target in reversed(moves):
                self._move(mix, target, source)

    def _trades(self, over: int, under: int, surplus: float) -> Iterator[Sequence[_Move]]:
        """The best trade of all, and then lesser ones, in case that takes a class out of a split."""
        for keep_cover in (False, True):
            sides = self._offers(over, under, keep_cover), self._offers(under, over, keep_cover)
            offers = [offer for pair in zip_longest(*sides) for offer in pair if offer]
            steps = [_size(mix) if source == over else -_size(mix) for mix, source, _ in offers]
            yield [offers[place] for place in _nearest_sum(steps, surplus)]
        swaps = product(*(dict.fromkeys(self._offers(*ends)) for ends in ((over, under), (under, over))))
        misses = {swap: abs(surplus - _size(swap[0][0]) + _size(swap[1][0])) for swap in swaps}
        yield from sorted((swap for swap in misses if misses[swap] < surplus - 0.001), key=misses.__getitem__)

    def _offers(self, source: int, target: int, keep_cover: bool = False) -> list[_Move]:
        """Moves of groups of many sizes. With `keep_cover`, even all together leave each class a group."""
        by_size: dict[int, list[Mix]] = defaultdict(list)
        for mix in sorted(self.hands[source], key=lambda mix: self._harm(mix, source, target)):
            by_size[_size(mix)] += [mix] * min(len(self.hands[source][mix]), _MOST_EXCHANGED)
        left = self._held[source].copy()

        def offered() -> Iterator[Mix]:
            for mixes in zip_longest(*(by_size[size] for size in sorted(by_size))):
                for mix in filter(None, mixes):
                    if not keep_cover or all(left[c] > n or not self._needs(c, source) for c, n in mix):
                        left.subtract(dict(mix))
                        yield mix

        return [(mix, source, target) for mix in islice(offered(), _MOST_EXCHANGED)]

    def _surplus(self, over: int, under: int) -> float:
        """How many samples would have to move for the two to miss their shares alike."""
        wanted = (self._shares[over] - self._shares[under]) * sum(self._sizes)
        return (self._sizes[over] - self._sizes[under] - wanted) / 2

    def _fullness(self, mix: Mix, split: int, sign: int) -> float:
        """How full the split is of this group's classes, halfway through adding or removing it."""
        held = self._held[split]
        return sum(n * (held[c] + sign * n / 2) / self._totals[c] for c, n in mix) / self._shares[split]

    def _harm(self, mix: Mix, source: int, target: int) -> float:
        return (self._fullness(mix, target, 1) - self._fullness(mix, source, -1)) / _size(mix)

    def _needs(self, label: int, split: int) -> bool:
        """A class too rare for all splits still belongs in the largest, which is trained on."""
        return split == self._largest or self._group_counts[label] >= len(self._shares)

    def _gaps(self, labels: set[int]) -> int:
        return sum(self._needs(c, s) and not self._held[s][c] for c in labels for s in self._splits)

    def _can_spare(self, mix: Mix, split: int) -> bool:
        held = self._held[split]
        return bool(self.hands[split].get(mix)) and all(
            held[c] > n or not self._needs(c, split) for c, n in mix
        )

    def _move(self, mix: Mix, source: int, target: int) -> None:
        self.hands[target][mix].append(self.hands[source][mix].pop())
        self._count(mix, source, -1)
        self._count(mix, target, 1)

    def _count(self, mix: Mix, split: int, sign: int) -> None:
        for label, count in mix:
            self._sizes[split] += sign * count
            self._held[split][label] += sign * count


def _nearest_sum(steps: list[int], goal: float) -> list[int]:
    """The places of the steps whose sum is nearest to a positive goal. Earlier ones are preferred."""
    zero = -sum(step for step in steps if step < 0)
    # Bit `zero + n` of `sums[k]` says whether some of the first k steps add up to n.
    sums = [1 << zero]
    for step in steps:
        sums.append(sums[-1] | (sums[-1] << step if step > 0 else sums[-1] >> -step))
    middle = zero + int(goal) + 1
    below, above = sums[-1] & (1 << middle) - 1, sums[-1] >> middle
    at = below.bit_length() - 1
    if above and (higher := middle + (above & -above).bit_length() - 1) + at - 2 * zero < 2 * goal - 0.002:
        at = higher
    places = []
    for place in reversed(range(len(steps))):
        if not sums[place] >> at & 1:
            places.append(place)
            at -= steps[place]
    return places
