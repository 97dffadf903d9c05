import generate


def test_the_check_fails_when_a_generated_file_is_stale(tmp_path):
    assert generate.main(tmp_path, check=False) == 0
    assert generate.main(tmp_path, check=True) == 0
    (tmp_path / "schemas" / "ledger.sql").write_text("")
    assert generate.main(tmp_path, check=True) == 1
