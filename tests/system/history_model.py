"""What a stream should hold, kept as a dictionary of its committed records."""

import copy
import math
from typing import NamedTuple

from stored import Record


class Event(NamedTuple):
    record: Record
    # None in a tombstone.
    row: dict | None

    @property
    def place(self):
        return self.record[:2]

    @property
    def key(self):
        return self.record.partition, self.record.key


class Model:
    """`rule` is `plain`, `compact` or `dedupe`, which goes by the column `event`."""

    def __init__(self, rule):
        self.rule = rule
        # By partition and offset, in the order in which they were committed.
        self.events = {}
        # The events of each open transaction.
        self.open = {}
        # What a column that a record lacks reads as.
        self.defaults = {}
        # Tombstones that an erasure takes, unless compaction had already taken their values.
        self._doubtful = set()

    def append(self, events, transaction=None):
        if transaction:
            self.open.setdefault(transaction, []).extend(events)
        else:
            self.events |= {event.place: event for event in events}

    def end(self, transaction, commits):
        events = self.open.pop(transaction)
        if commits:
            self.append(events)

    def stable(self, partition):
        """Where the partition's first open transaction begins."""
        places = (event.place for events in self.open.values() for event in events)
        return min((offset for one, offset in places if one == partition), default=math.inf)

    def stable_part(self):
        """The stream without what lies behind its open transactions."""
        part = copy.copy(self)
        part.events = {at: event for at, event in self.events.items() if at[1] < self.stable(at[0])}
        return part

    def trim(self, partition, start):
        self._remove(place for place in self.events if place[0] == partition and place[1] < start)

    def shown(self):
        if self.rule == "compact":
            latest = {event.key: event for _, event in sorted(self.events.items())}
            return [event for event in latest.values() if event.row]
        if self.rule == "dedupe":
            first = {event.row["event"]: event for event in reversed(self.events.values())}
            return list(first.values())
        return list(self.events.values())

    def rows(self):
        return {event.place: self.defaults | event.row for event in self.shown()}

    def erase(self, matches):
        """Returns how many rows go."""
        before = {event.place for event in self.shown()}
        count = sum(bool(matches(self.events[place])) for place in before)
        if self.rule == "compact":
            self._erase_keys(matches)
        self._remove(place for place, event in self.events.items() if matches(event))
        while returned := [event.place for event in self.shown() if event.place not in before]:
            self._remove(returned)
        return count

    def _erase_keys(self, matches):
        versions = {}
        for _, event in sorted(self.events.items()):
            versions.setdefault(event.key, []).append(event)
        for events in versions.values():
            last_value = max((n for n, event in enumerate(events) if event.row), default=0)
            if matches(events[-1]):
                self._remove(event.place for event in events)
            elif any(map(matches, events[last_value:])):
                self._remove(event.place for event in events[:-1])
                self._doubtful.add(events[-1].place)

    def check_records(self, records, only_stable=False):
        """Compaction may have taken a record that a later one replaces. It must then stay away."""
        expected = {
            place: event.record
            for place, event in self.events.items()
            if not only_stable or place[1] < self.stable(place[0])
        }
        found = {record[:2] for record in records}
        latest = {event.key: place for place, event in sorted(self.events.items())}
        gone = {
            place
            for place in expected.keys() - found
            if self.rule == "compact"
            and (latest[self.events[place].key] != place or place in self._doubtful)
        }
        assert records == sorted(record for place, record in expected.items() if place not in gone)
        self._remove(gone)
        self._doubtful.clear()

    def _remove(self, places):
        for place in list(places):
            del self.events[place]
