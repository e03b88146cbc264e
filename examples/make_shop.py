"""Write the made-up shop in examples/shop: a catalogue, a year's orders, and the site's events.

The orders are as a shop's system exports them: with guests, refunds, postage, and customers'
numbers as a spreadsheet leaves them.
"""

import csv
import random
from datetime import datetime, timedelta
from operator import itemgetter
from pathlib import Path
from typing import NamedTuple

# Each kind of product, with what is used up beside it after the plus.
DEPARTMENTS = {
    "Kitchen": "coffee maker+filter papers, frying pan+olive oil, chef's knife, grater",
    "Baking": "loaf tin+bread flour, cake stand+birthday candles, rolling pin, kitchen scale",
    "Climbing": "chalk bag+chalk, harness+finger tape, rope, helmet",
    "Camping": "gas stove+gas cartridge, head torch+batteries, tent, sleeping bag",
    "Garden": "seed tray+compost, watering can+plant food, spade, secateurs",
    "Cycling": "floor pump+inner tube, chain+chain oil, saddle, pannier",
}
RANGES = {"Basic": 1.0, "Compact": 1.5, "Classic": 2.0, "Pro": 3.5}
COUNTRIES = {"United Kingdom": 30, "France": 6, "Norway": 4, "Malta": 0.2}  # by weight
PASTIMES = {"France": "Baking", "Norway": "Camping"}
CUSTOMERS, GUESTS, START = 500, 150, datetime(2025, 1, 1, 9)
HEADER = "InvoiceNo StockCode Description Quantity InvoiceDate UnitPrice CustomerID Country"


class Product(NamedTuple):
    code: str
    title: str
    department: str
    range: str
    price: float


POSTAGE = Product("POST", "Postage", "", "", 18.0)


class Shop:
    def __init__(self) -> None:
        self.rng = random.Random(1)
        self.products: list[Product] = []
        self.supplies: dict[Product, Product | None] = {}  # for each lasting product
        for department, kinds in DEPARTMENTS.items():
            for kind, _, used in (each.partition("+") for each in kinds.split(", ")):
                supply = self._add(used.capitalize(), department, "", 0.2) if used else None
                for name, factor in RANGES.items():
                    self.supplies[self._add(f"{name} {kind}", department, name, factor)] = supply
        self.appeal = {product: self.rng.lognormvariate(0, 0.6) for product in self.supplies}

    def _add(self, title: str, department: str, name: str, factor: float) -> Product:
        code, price = f"P{len(self.products) + 1:03}", round(self.rng.uniform(8, 40) * factor, 2)
        self.products.append(Product(code, title, department, name, price))
        return self.products[-1]

    def orders(self, country: str, count: int) -> list[tuple[datetime, dict[Product, int]]]:
        """One person's orders and refunds."""
        rng, found, used_up = self.rng, [], list[Product]()
        usual = PASTIMES.get(country) if rng.random() < 0.7 else None
        hobby, taste = usual or rng.choice([*DEPARTMENTS]), rng.choice([*RANGES])
        wishes = {
            product: base
            * (30 if product.department == hobby else 1)
            * (1 + 3 * (product.range == taste))
            for product, base in self.appeal.items()
        }
        for day in sorted(rng.sample(range(365), count)):
            time = START + timedelta(day, minutes=rng.randrange(600))
            basket = {supply: rng.randint(1, 4) for supply in used_up if rng.random() < 0.5}
            for product in rng.choices([*wishes], [*wishes.values()], k=rng.randint(1, 3)):
                basket[product], wishes[product] = 1, 0
                if (supply := self.supplies[product]) and rng.random() < 0.7:
                    basket[supply] = rng.randint(1, 4)
                    used_up.append(supply)
            found.append((time, basket | ({} if country == "United Kingdom" else {POSTAGE: 1})))
            if day < 360 and rng.random() < 0.05:
                found.append((time + timedelta(4), {product: -1}))
        return found

    def events(self, basket: dict[Product, int]) -> list[tuple[str, str]]:
        """What was bought, and a look at something like it."""
        bought = [item for item, quantity in basket.items() if quantity > 0 and item != POSTAGE]
        alike = [
            item for item in self.products for own in bought if item.department == own.department
        ]
        viewed = self.rng.sample(alike, min(len(alike), 1))
        return [(item.code, "viewed") for item in viewed] + [
            (item.code, "bought") for item in bought
        ]


def write(name: str, header: str, rows: list[tuple]) -> None:
    with (Path(__file__).parent / "shop" / name).open("w", newline="", encoding="utf-8") as file:
        csv.writer(file, lineterminator="\n").writerows([header.split(), *rows])


def main() -> None:
    shop, orders, events = Shop(), [], []
    for person in range(1, CUSTOMERS + GUESTS + 1):
        country = shop.rng.choices([*COUNTRIES], [*COUNTRIES.values()])[0]
        customer = f"{12_000 + person}.0" if person <= CUSTOMERS else ""
        for time, basket in shop.orders(country, shop.rng.randint(1, 6) if customer else 1):
            orders.append((time, customer, country, basket))
            if customer:
                events += [(f"C{person:04}", *each, time.date()) for each in shop.events(basket)]
    lines = []
    for number, (time, *who, basket) in enumerate(sorted(orders, key=itemgetter(0)), 500_001):
        for item, quantity in basket.items():
            invoice = f"C{number}" if quantity < 0 else number
            lines.append((invoice, item.code, item.title, quantity, time, item.price, *who))
    write("orders.csv", HEADER, lines)
    write("events.csv", "customer product event date", sorted(events, key=itemgetter(3)))
    stocked = [(*row, "no" if at % 9 == 7 else "yes") for at, row in enumerate(shop.products)]
    write("products.csv", "product title category range price in_stock", stocked)


if __name__ == "__main__":
    main()
