"""A Protobuf stream's traffic, which gains fields, and is sometimes unsafe or corrupt."""

from decimal import Decimal

from tests.support.protobuf import Registered, framed, message_class, meta, proto3

MOST_VERSIONS = 12
_SECOND_MESSAGE = b"\x02\x02"
_UNKNOWN_FIELD = b"\xf8\x7f\x01"


def parcel_schema(added=0, unit="kg"):
    extra = " ".join(f"optional sint64 extra_{chr(97 + n)} = {10 + n};" for n in range(added))
    return proto3(f"""
        message Address {{ string city = 1; }}
        message Parcel {{
          uint64 id = 1;
          confluent.type.Decimal weight = 2 {meta(precision=9, scale=3, unit=unit)};
          Address ship = 3;
          {extra}
        }}
    """)


class Parcels:
    def __init__(self, project, topic):
        self._ids = [
            {
                unit: Registered(project, parcel_schema(added, unit), f"{topic}-value").id
                for unit in ("kg", "lb")
            }
            for added in range(MOST_VERSIONS)
        ]
        self._kind = message_class(parcel_schema(MOST_VERSIONS), "shop.Parcel")

    def message(self, number, evolution, choice):
        """Return a value, and its row or None if it must not land."""
        added = choice.randint(max(0, evolution // 2 - 2), evolution // 2) % MOST_VERSIONS
        unit, grams = choice.choices(["kg", "lb"], [95, 5])[0], choice.randrange(10**6)
        row = {"id": 2**63 + number} | {f"extra_{chr(97 + n)}": n - number for n in range(added)}
        parcel = self._kind(**row, weight={"value": grams.to_bytes(4), "scale": 3}, ship={"city": "Oslo"})
        value, fate = framed(self._ids[added][unit], parcel, _SECOND_MESSAGE), choice.random()
        if fate < 0.04:
            return value[:-1] if fate < 0.02 else value + _UNKNOWN_FIELD, None
        return value, row | {"weight": Decimal(grams) / 1000, "ship__city": "Oslo"} if unit == "kg" else None
