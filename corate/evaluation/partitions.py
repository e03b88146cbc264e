"""The log in partitions by a hash of the user's id, where a user's rows meet their lists."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from corate.core.entries import pair_keys, route
from corate.core.packing import Array
from corate.core.text_ids import hash_ids
from corate.data.ids import dictionary_of, encode_ids
from corate.data.interactions import Sources
from corate.engine import Blocks, Broadcast, Cache

_PARTITION_ROWS = 1_000_000
_NO_IDS = pa.array([], pa.string())


@dataclass(frozen=True)
class UserRows:
    """All that is known of some users. A user's number is their place in `users`."""

    users: pa.Array
    rows: pa.Table  # an Interactions chunk, whose dictionary of users is `users`
    listed: Array  # whether `--users` has the user
    blocked: Array  # the keys of the pairs that a rule bars


@dataclass(frozen=True)
class PartitionedLog:
    sources: Sources
    blocks: Blocks[UserRows]  # one in each partition
    items: Broadcast[pa.Array]  # every item, sorted; an item's number is its place here
    listed_items: Array  # whether `--items` has the item


def partition(
    sources: Sources,
    credible_until: float,
    block_rows: int,
    cache: Cache,
    only: pa.Array | None = None,
) -> PartitionedLog:
    """A time beyond `credible_until` becomes unknown, as it does in a run.

    With `only`, the rows are those of these users, but the items are still everyone's.
    """
    listed = _item_ids(sources.items.table) if sources.items else _NO_IDS
    logged = _item_ids(all_rows(sources))
    items = cache.broadcast(pa.concat_arrays([listed, logged]).unique().sort())
    if only is not None:
        sources = _of_users(sources, cache.broadcast(only))
    log, engine = sources.interactions, cache.engine
    rows, schema = log.chunks.map(lambda chunk: (len(chunk), _plain(chunk.schema))).reduce(
        lambda a, b: (a[0] + b[0], pa.unify_schemas([a[1], b[1]]))
    )

    def gather(
        _: int, chunks: list[pa.Table], users: list[pa.Table], pairs: list[pa.Table]
    ) -> UserRows:
        table = pa.concat_tables(_with_columns(t, schema) for t in [schema.empty_table(), *chunks])
        named = pa.chunked_array([c for part in users for c in part["user"].chunks], pa.string())
        ids = pa.concat_arrays([table["user"].unique(), named.unique()]).unique().sort()
        coded = pa.DictionaryArray.from_arrays(encode_ids(table["user"], ids), ids)
        columns = {name: table[name].combine_chunks() for name in schema.names}
        columns |= {"user": coded, "item": columns["item"].dictionary_encode()}
        if "time" in columns:
            times = table["time"].to_numpy()
            columns["time"] = pa.array(np.where(times <= credible_until, times, np.nan))
        blocked = [keys_of(part, ids, items.value) for part in pairs]
        keys = np.concatenate([np.empty(0, np.int64), *blocked])
        return UserRows(ids, pa.table(columns), among(ids, named), keys[keys >= 0])

    count = rows // min(_PARTITION_ROWS, block_rows) + 1
    nothing: Blocks[pa.Table] = engine.parallelize([])
    users = sources.users.table.map(lambda part: part.select(["user"])) if sources.users else None
    sides = (by_user(side or nothing, count) for side in (log.chunks, users, sources.blocked_pairs))
    blocks = cache.compute(engine.cogroup(count, gather, *sides))
    return PartitionedLog(sources, blocks, items, among(items.value, listed))


def all_rows(sources: Sources) -> Blocks[pa.Table]:
    """The users' rows and the guests'."""
    log = sources.interactions
    return log.chunks.engine.union([log.chunks, log.guests]) if log.guests else log.chunks


def by_user(tables: Blocks[pa.Table], count: int) -> Blocks[tuple[int, pa.Table]]:
    """Pieces with plain columns, keyed by their users' partition."""

    def scatter(table: pa.Table) -> Iterator[tuple[int, pa.Table]]:
        plain = _plain(table.schema)
        if count == 1:
            yield 0, table.cast(plain)
            return
        users = dictionary_of(table["user"])
        homes = hash_ids(users.dictionary) % np.uint64(count)
        for home, rows in route(homes.astype(np.int32)[users.indices.to_numpy()]):
            yield home, table.take(rows).cast(plain)

    return tables.filter(len).flat_map(scatter)


def keys_of(table: pa.Table, users: pa.Array, items: pa.Array) -> Array:
    """A key for each row's pair, below 0 where the user or the item is not known."""
    return pair_keys(encode_ids(table["user"], users), encode_ids(table["item"], items))


def among(ids: pa.Array, others: pa.Array | pa.ChunkedArray) -> Array:
    return pc.is_in(ids, others.cast(pa.string())).to_numpy(zero_copy_only=False)


def distinct_ids(columns: Blocks[pa.ChunkedArray]) -> pa.Array:
    parts = columns.map_partitions(
        lambda _, some: [pa.concat_arrays([_NO_IDS, *(c.unique().cast(pa.string()) for c in some)])]
    )
    return parts.reduce(lambda a, b: pa.concat_arrays([a, b]).unique()).unique()


def _of_users(sources: Sources, users: Broadcast[pa.Array]) -> Sources:
    def theirs(rows: pa.Table) -> pa.Table:
        return rows.filter(encode_ids(rows["user"], users.value) >= 0)

    log = replace(sources.interactions, chunks=sources.interactions.chunks.map(theirs))
    blocked = sources.blocked_pairs and sources.blocked_pairs.map(theirs)
    return replace(sources, interactions=log, users=None, blocked_pairs=blocked)


def _item_ids(tables: Blocks[pa.Table]) -> pa.Array:
    return distinct_ids(tables.map(lambda table: table["item"]))


def _plain(schema: pa.Schema) -> pa.Schema:
    return pa.schema([(f.name, getattr(f.type, "value_type", f.type)) for f in schema])


def _with_columns(table: pa.Table, schema: pa.Schema) -> pa.Table:
    """A flag that only some chunks have is true in the others."""
    flag = pa.repeat(True, len(table))
    return pa.table(
        [table[n] if n in table.schema.names else flag for n in schema.names], schema=schema
    )
