import numpy as np
import pytest

from cds_gym._support.storage import load_arrays, save_arrays


def test_any_flipped_bit_is_named_as_damage_or_changes_nothing(tmp_path):
    path, arrays = tmp_path / "small.npz", {"a": np.arange(3), "b": np.zeros(9000, np.uint8)}
    save_arrays(path, "thing", 1, {"size": 3}, arrays)
    whole = path.read_bytes()
    for bit in range(0, 8 * len(whole), 5):
        path.write_bytes((int.from_bytes(whole) ^ 1 << bit).to_bytes(len(whole)))
        try:
            np.testing.assert_equal(load_arrays(path, "thing", 1), ({"size": 3}, arrays))
        except ValueError as error:
            assert f"{path} is damaged" in str(error)


def test_a_pickled_array_is_refused(tmp_path):
    path = tmp_path / "pickled.npz"
    save_arrays(path, "thing", 1, {}, {})
    np.savez(path, **dict(np.load(path)), objects=np.array([{"a": 1}]))
    with pytest.raises(ValueError, match=r"pickled\.npz is damaged.*pickle"):
        load_arrays(path, "thing", 1)
