"""The twin of examples/csv_report.nyash."""

import csv
import sys
from datetime import datetime
from zoneinfo import ZoneInfo

path, zone = sys.argv[1], ZoneInfo(sys.argv[2] if len(sys.argv) > 2 else "Asia/Tokyo")
days = {}
with open(path, encoding="utf-8-sig", newline="") as file:
    for order in csv.DictReader(file):
        try:
            date = datetime.fromisoformat(order["time"]).astimezone(zone).strftime("%Y-%m-%d")
            units, cents = int(order["units"]), int(order["cents"])
        except (KeyError, TypeError, ValueError) as error:
            sys.exit(f"cannot use {order}: {error}")
        day = days.setdefault(date, {"orders": 0, "units": 0, "cents": 0})
        day["orders"] += 1
        day["units"] += units
        day["cents"] += units * cents
print("date        orders   units       sales")
for date, day in sorted(days.items()):
    print(f"{date}{day['orders']:>8}{day['units']:>8}{day['cents'] / 100:>12.2f}")
