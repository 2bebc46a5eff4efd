"""The scripts' inputs. Each function makes one of some size in a folder, and gives the arguments for it."""

import csv
import random
from datetime import UTC, datetime, timedelta
from pathlib import Path


def count(_folder: Path, size: int) -> list[str]:
    return [str(size)]


def orders(folder: Path, size: int) -> list[str]:
    """A year's orders, in no order."""
    draw, start = random.Random(1), datetime(2024, 1, 1, tzinfo=UTC)
    products = ["Tea", "Rice, long grain", 'Soup "of the day"', "Bread", "Crème fraîche", "抹茶"]
    path = folder / "orders.csv"
    with path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(["id", "time", "customer", "product", "units", "cents"])
        for number in range(size):
            time = (start + timedelta(seconds=draw.randrange(366 * 86400))).strftime("%Y-%m-%dT%H:%M:%SZ")
            customer, product = f"customer {draw.randrange(5000)}", draw.choice(products)
            writer.writerow([number, time, customer, product, draw.randint(1, 9), draw.randint(50, 2000)])
    return [str(path), "America/New_York"]


def tree(folder: Path, size: int) -> list[str]:
    """Files of the sizes that sources have, mostly a few kB, 20 to a folder. One in ten is a copy."""
    draw, contents = random.Random(1), b""
    for number in range(size):
        place = folder / f"part{number // 400}" / f"module{number // 20}"
        place.mkdir(parents=True, exist_ok=True)
        if number % 10 != 9:
            contents = draw.randbytes(int(draw.lognormvariate(8, 1.3)))
        (place / f"file{number}.dat").write_bytes(contents)
    return [str(folder)]
