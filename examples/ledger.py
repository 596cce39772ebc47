"""Exact totals and balances of a ledger in Parquet: python examples/ledger.py [FILE] [--cluster]

The file has the integer columns `account` and `cents`. With none given, one is made in a temporary folder.
`--cluster` runs the same code on two Dask workers, which read a row group at a time.
"""

import argparse
import sys
import tempfile
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

import surefold as sf

COLUMNS = ["account", "cents"]
LARGE = 1_000_000  # Cents.


def generate(path, rows=2_000_000, accounts=1_000):
    """Small payments, and a few large transfers whose total a float would round."""
    rng = np.random.default_rng(0)
    cents = rng.integers(-50_000, 50_000, rows)
    cents[::1000] = rng.integers(-(10**14), 10**14, len(cents[::1000]))
    table = pa.table({"account": rng.integers(0, accounts, rows, np.int32), "cents": cents})
    pq.write_table(table, path, row_group_size=250_000)


def figures(account, cents):
    """The same calls serve Arrow columns, and Dask arrays, for which they give lazy results."""
    balance = sf.cumsum(cents)
    return {
        "total": sf.sum(cents),
        "large deposits": sf.sum(sf.filter(lambda amount: amount >= LARGE, cents)),
        "per account": sf.bincount(account, weights=cents),
        "lowest balance": sf.min(balance),
        "lowest at": sf.argmin(balance),
    }


def locally(path):
    return figures(*pq.read_table(path, columns=COLUMNS).columns)


def read_group(path, name, group):
    return pq.ParquetFile(path).read_row_group(group, [name])[name].to_numpy()


def lazy_column(path, name):
    import dask.array as da
    from dask import delayed

    file = pq.ParquetFile(path)
    dtype = file.schema_arrow.field(name).type.to_pandas_dtype()
    sizes = [file.metadata.row_group(group).num_rows for group in range(file.num_row_groups)]
    groups = [delayed(read_group)(path, name, group) for group in range(len(sizes))]
    return da.concatenate([da.from_delayed(*pair, dtype) for pair in zip(groups, zip(sizes), strict=True)])


def on_cluster(path, client):
    lazy = figures(*(lazy_column(path.resolve(), name) for name in COLUMNS))
    return dict(zip(lazy, client.compute(list(lazy.values()), sync=True), strict=True))


def check(path):
    """Nulls are refused here, since reading them into NumPy would take the amounts through floats."""
    file = pq.ParquetFile(path)
    types = dict(zip(file.schema_arrow.names, file.schema_arrow.types, strict=True))
    for name in COLUMNS:
        if name not in types or not pa.types.is_integer(types[name]):
            raise ValueError(f"it needs a column of integers named {name!r}")
        if any(batch.column(0).null_count for batch in file.iter_batches(columns=[name])):
            raise ValueError(f"the column {name!r} has nulls")
    if not file.metadata.num_rows:
        raise ValueError("it has no rows")


def money(cents):
    whole, part = divmod(abs(int(cents)), 100)
    return f"{'-' * (int(cents) < 0)}{whole:,}.{part:02}"


def show(found):
    print(f"Closing balance: {money(found['total'])}")
    print(f"Deposits of {money(LARGE)} or more: {money(found['large deposits'])}")
    print(f"Lowest balance: {money(found['lowest balance'])}, after row {found['lowest at']:,}")
    for account in np.argsort(found["per account"], stable=True)[::-1][:3]:
        print(f"Account {account}: {money(found['per account'][account])}")


def report(path, cluster):
    check(path)
    if not cluster:
        return show(locally(path))
    from distributed import Client

    with Client(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None) as client:
        return show(on_cluster(path, client))


def main(arguments=None):
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("file", nargs="?", type=Path)
    parser.add_argument("--cluster", action="store_true", help="run on a local Dask cluster")
    options = parser.parse_args(arguments)
    with tempfile.TemporaryDirectory() as folder:
        path = options.file or Path(folder, "ledger.parquet")
        if options.file is None:
            generate(path)
        try:
            report(path, options.cluster)
        except (OSError, ValueError, OverflowError, MemoryError) as error:
            sys.exit(f"{path}: {error}")


if __name__ == "__main__":
    main()
