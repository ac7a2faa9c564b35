import pytest

from reactgraph.graphs.protocols.parser import read_leaked, read_step

from support.reader_tools import REPLIES, TOOLS, outcome


@pytest.mark.parametrize("read", [read_step, read_leaked])
@pytest.mark.parametrize("row", REPLIES, ids=lambda row: row["id"])
def test_sample_reply_reads_right(read, row):
    assert outcome(read(row["reply"], TOOLS)) == row["expect"]
