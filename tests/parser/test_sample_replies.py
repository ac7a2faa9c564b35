import pytest

from reactgraph.graphs.protocols.parser import read_leaked, read_step

from support.reader_tools import REPLIES, TOOLS, outcome


@pytest.mark.parametrize("row", REPLIES, ids=lambda row: row["id"])
def test_sample_reply_reads_right(row):
    for read in (read_step, read_leaked):
        assert outcome(read(row["reply"], TOOLS)) == row["expect"]
