"""Reads map tiles from Kafka, and prints each new map's highest PM2.5 value.

python examples/dashboard.py 127.0.0.1:9092 [TOPIC]
"""

import asyncio
import json
import sys
from collections import defaultdict

from aiokafka import AIOKafkaConsumer


async def main(brokers: str, topic: str = "hazegrid.inference") -> None:
    # For each region and cell: the newest (hour, revision), and the PM2.5 value. The value is
    # replaced by "stale" or "disputed" when it should not be trusted.
    maps: dict[str, dict[int, tuple[tuple[str, int], float | str]]] = defaultdict(dict)
    changed = set()
    # The consumer has no group and reads from the start, so every run rebuilds the whole map.
    consumer = AIOKafkaConsumer(topic, bootstrap_servers=brokers, auto_offset_reset="earliest")
    async with consumer:
        async for record in consumer:
            tile = json.loads(record.value)
            if tile["version"] != 1:
                continue
            region, recency = tile["region"], (tile["time"], tile["revision"])
            cells = maps[region]
            # Tiles from release 0.1.0 have no `disputed` field.
            disputes = tile.get("disputed", [False] * len(tile["cells"]))
            columns = tile["cells"], tile["pm25"], tile["stale"], disputes
            for cell, pm25, stale, disputed in zip(*columns, strict=True):
                # Ignore revisions of earlier hours, and messages that were delivered twice.
                if cell not in cells or recency > cells[cell][0]:
                    cells[cell] = recency, "stale" if stale else "disputed" if disputed else pm25
                    changed.add(region)
            if tile["last_tile"] and region in changed:
                changed.remove(region)
                values = [value for _, value in cells.values()]
                known = [value for value in values if not isinstance(value, str)]
                air = f"up to {max(known)} µg/m³" if known else "no sure value"
                unsure = f"{values.count('disputed')} disputed, {values.count('stale')} stale"
                print(f"{region} {tile['time']}: {air}, {unsure}", flush=True)


if __name__ == "__main__":
    if len(sys.argv) not in (2, 3):
        sys.exit(__doc__)
    asyncio.run(main(*sys.argv[1:]))
