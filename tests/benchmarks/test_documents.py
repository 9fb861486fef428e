from documents import measure, write_contract


def test_a_value_in_a_pdf_that_is_read_in_parts_is_traced_to_its_page(tmp_path):
    write_contract(pdf := tmp_path / "contract.pdf", pages=10, fee_page=9)
    found = measure(pdf, window=4000)
    assert (found["fee"], found["page"]) == (48250, 9) and found["calls"] > 6
