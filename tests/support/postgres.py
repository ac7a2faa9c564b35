"""A throw-away PostgreSQL database. Import the fixture into the test module that needs it."""

import os
import uuid
from urllib.parse import urlsplit

import pytest


@pytest.fixture
def postgres_url():
    """The URL of a new, empty database on the server in $REACTGRAPH_TEST_POSTGRES."""
    server = os.environ.get("REACTGRAPH_TEST_POSTGRES")
    if not server:
        pytest.skip("set REACTGRAPH_TEST_POSTGRES to the URL of a PostgreSQL server")
    import psycopg

    name = f"reactgraph_test_{uuid.uuid4().hex}"
    with psycopg.connect(server, autocommit=True) as admin:
        admin.execute(f"CREATE DATABASE {name}")
        parts = urlsplit(server)
        yield f"{parts.scheme}://{parts.netloc}/{name}?{parts.query}".rstrip("?")
        admin.execute(f"DROP DATABASE {name} WITH (FORCE)")


@pytest.fixture
def postgres_reader(postgres_url):
    """The same database, for a role that may only read."""
    import psycopg

    role, parts = f"reader_{uuid.uuid4().hex}", urlsplit(postgres_url)
    with psycopg.connect(postgres_url, autocommit=True) as admin:
        admin.execute(f"CREATE ROLE {role} LOGIN PASSWORD 'reads' IN ROLE pg_read_all_data")
        yield parts._replace(netloc=f"{role}:reads@{parts.netloc.rpartition('@')[2]}").geturl()
        admin.execute(f"DROP OWNED BY {role}; DROP ROLE {role}")
