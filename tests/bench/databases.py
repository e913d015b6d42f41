import uuid
from contextlib import asynccontextmanager
from urllib.parse import urlsplit

import asyncpg


@asynccontextmanager
async def new_database(dsn):
    """The address of an empty database on the server of `dsn`."""
    name = f"bench_{uuid.uuid4().hex}"
    admin = await asyncpg.connect(dsn)
    await admin.execute(f"create database {name}")
    await admin.execute("checkpoint")  # so that no run pays for the writes of the one before
    try:
        yield urlsplit(dsn)._replace(path=f"/{name}").geturl()
    finally:
        await admin.execute(f"drop database {name} with (force)")
        await admin.close()
