from hypothesis import given
from hypothesis import strategies as st
from langgraph.store.memory import InMemoryStore

from tachava.storage.journal import Journal
from tachava.storage.texts import LONGEST_INLINE, packed, unpacked

LINES = st.lists(st.tuples(st.text(max_size=8), st.sampled_from([1, 40, 900])), max_size=12)


@given(LINES)
def test_a_packed_situation_is_short_and_comes_back_as_it_was(lines):
    journal = Journal(InMemoryStore(), "run")
    record = {"id": "a", "situation": "\n".join(text * times for text, times in lines)}
    small = packed(record, journal)
    assert len(small["situation"]) <= LONGEST_INLINE
    assert unpacked(small, journal) == record == unpacked(record, journal)
